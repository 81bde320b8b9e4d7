"""What a path does between the ends of a step: it meets walls, and has extremes."""

"""Keep the functionals of a path from step to step, for the solver and the algorithms alike."""

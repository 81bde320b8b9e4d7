"""Choose the sizes and the replicas, until the verdict is firm or the time is spent."""

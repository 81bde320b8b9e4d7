"""Take the replicas through the steps, in a kernel or in its NumPy twin."""

"""What is compared for LPSA and its federated forms."""

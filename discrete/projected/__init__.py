"""LPSA and its federated forms."""

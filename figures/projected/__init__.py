"""Pictures that only LPSA has."""

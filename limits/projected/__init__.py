"""The limits of LPSA, its forecast and its plans."""

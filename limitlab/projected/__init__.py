"""Studies and plans of LPSA."""

"""Other programs' files: draws to judge, and data for a problem. Nothing is unpickled."""

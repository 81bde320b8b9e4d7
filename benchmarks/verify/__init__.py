"""How often `verify` is firm, right and quick, with no ladder given."""

"""From a file to a table, and from its cells to checked numbers and labels."""

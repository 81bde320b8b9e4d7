"""The formats in which samplers keep their draws."""

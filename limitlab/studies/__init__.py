"""Finding, reading and running study files."""

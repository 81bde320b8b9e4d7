"""The HTML report, and the tables for papers and CI servers."""

"""Study files, the runner, the report and the command. Its Python modules are internal."""

__version__ = "0.1.0"

"""The exit statuses of all commands."""

CLEAN = 0
FOUND = 1
"""An error was found in the user's code."""
FAILED = 2
"""The job could not be done."""
INTERRUPTED = 130

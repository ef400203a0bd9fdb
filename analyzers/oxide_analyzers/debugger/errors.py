"""Why the debugger cannot do what it was asked."""


class DebugError(Exception):
    """The message is for the user. The session goes on as it was."""

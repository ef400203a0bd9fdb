"""The one kind of failure that is reported to the user as a message."""


class ToolError(Exception):
    """The job cannot be done. The message names the cause and the cure."""

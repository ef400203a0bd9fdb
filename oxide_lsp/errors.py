"""The one kind of failure that is reported to the user as a message."""


class ToolError(Exception):
    """The job cannot be done. The message names the cause and the cure."""


class NotInstalledError(ToolError):
    """There is no sign that the user has cuda-oxide at all."""


class NotFetchedError(ToolError):
    """Cargo works offline for us, and lacks a dependency. `cargo fetch` is the cure."""

"""Why an emulation may not reach its end."""


class CannotEmulateError(Exception):
    """The emulator lacks something that this launch needs. The message names it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
        """Of the PTX, from 0."""

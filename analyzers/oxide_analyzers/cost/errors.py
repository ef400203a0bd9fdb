"""Why a launch has no estimate."""


class CannotEstimateError(Exception):
    def __init__(self, reason: str, line: int | None = None) -> None:
        """`line` is that of the PTX."""
        super().__init__(reason)
        self.line = line

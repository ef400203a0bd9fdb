"""Why an emulation may not reach its end."""

from oxide_analyzers.emulator.findings import RuntimeFinding


class CannotEmulateError(Exception):
    """The emulator lacks something that this launch needs. The message names it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
        """Of the PTX, from 0."""


class OutOfStepsError(CannotEmulateError):
    """The launch has used up its `max_jumps`."""


class LaunchAbortedError(Exception):
    """The launch ends here, as it would on a GPU. `Emulation` catches it, and keeps the fault."""

    def __init__(self, fault: RuntimeFinding) -> None:
        super().__init__(fault)
        self.fault = fault

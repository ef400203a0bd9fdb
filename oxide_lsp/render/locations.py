"""The words for a place in a kernel's memory."""

from oxide_analyzers.emulator.findings import BufferLocation
from oxide_analyzers.ptx.modifiers import StateSpace


def describe_byte(location: BufferLocation) -> str:
    if location.buffer is not None:
        buffer = f"`{location.buffer}`"
    elif location.space is StateSpace.SHARED:
        buffer = "dynamic shared memory"
    else:
        buffer = "a local array"
    return f"byte {location.offset} of {buffer}"


def describe_element(location: BufferLocation) -> str:
    return describe_byte(location) if location.index is None else f"`{location.buffer}[{location.index}]`"

"""How a message passes through the pipe between a worker and its parent: its length, and then its pickle."""

import pickle
import struct
from types import SimpleNamespace

LENGTH = struct.Struct("<Q")
INTERRUPTION = LENGTH.pack(0)
"""An empty message asks the worker to end its current call early."""
PIPE_BYTES = 2**20
"""What a worker asks each of its pipes to hold."""


def frame(message: object) -> list[memoryview]:
    """The bytes to write, in pieces that a pipe takes at once. A large array is not copied."""
    chunks: list[bytes] = []
    pickle.dump(message, SimpleNamespace(write=chunks.append), pickle.HIGHEST_PROTOCOL)
    pieces = []
    for chunk in chunks:
        view = pickle.PickleBuffer(chunk).raw()
        pieces += [view[start : start + PIPE_BYTES] for start in range(0, len(view), PIPE_BYTES)]
    length = sum(len(piece) for piece in pieces)
    return [memoryview(LENGTH.pack(length)), *pieces]

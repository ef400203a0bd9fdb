"""Make a copy of a type that is aligned to 16 bytes move 16 bytes at a time, as cuda-oxide's does.

rustc copies a struct with `memcpy`, which LLVM turns into accesses of 8 bytes. Those would hide a misaligned address.
"""

import re
from itertools import count

from oxide_lsp.compile.embedded import ir

_VECTOR = "<4 x i32>"
_VECTOR_BYTES = 16
# LLVM makes a loop of a longer copy.
_MAX_BYTES = 128
_COPY = re.compile(
    r"^  call void @llvm\.mem(?:cpy|move)\.p0\.p0\.i64\("
    rf"ptr align (?P<target_align>\d+) (?P<target>[%@]{ir.NAME}), "
    rf"ptr align (?P<source_align>\d+) (?P<source>[%@]{ir.NAME}), "
    r"i64 (?P<size>\d+), i1 false\)(?P<location>.*)",
    re.MULTILINE,
)


def widened(body: str) -> str:
    """A function's instructions. A copy between two of its own variables is left for LLVM to remove."""
    if "call void @llvm.mem" not in body:
        return body
    variables = {variable["result"] for variable in ir.ALLOCA.finditer(body)}
    numbers = count()

    def as_vectors(copy: re.Match[str]) -> str:
        size = int(copy["size"])
        is_aligned = min(int(copy["target_align"]), int(copy["source_align"])) >= _VECTOR_BYTES
        is_local = copy["target"] in variables and copy["source"] in variables
        if not is_aligned or is_local or size % _VECTOR_BYTES or size > _MAX_BYTES:
            return copy[0]
        loads = []
        stores = []
        for offset in range(0, size, _VECTOR_BYTES):
            name = f"%wide.{next(numbers)}"
            loads.append(f"{name}.from = getelementptr inbounds i8, ptr {copy['source']}, i64 {offset}")
            loads.append(f"{name} = load {_VECTOR}, ptr {name}.from, align {_VECTOR_BYTES}")
            stores.append(f"{name}.to = getelementptr inbounds i8, ptr {copy['target']}, i64 {offset}")
            stores.append(f"store {_VECTOR} {name}, ptr {name}.to, align {_VECTOR_BYTES}")
        return "\n".join(f"  {instruction}{copy['location']}" for instruction in loads + stores)

    return _COPY.sub(as_vectors, body)

"""A counterexample's inputs as the arguments of a run, so that the user can run or debug that very case."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from oxide_analyzers.prover.verdicts import Counterexample
from oxide_lsp.compile.result import Kind, Signature
from oxide_lsp.launch import arrays
from oxide_lsp.proving.kernel_inputs import row_width_name
from oxide_lsp.workspace import cache

_DIGEST_CHARACTERS = 16


def arguments_of(signature: Signature, counterexample: Counterexample) -> Iterator[tuple[str, str]]:
    """Each name with its value as a user would give it. Buffers are written to files in the cache."""
    parts = [part for parameter in signature.parameters for part in parameter.parts or ()]
    for part in parts:
        dtype = arrays.dtype(part.element)
        if part.name in counterexample.buffers:
            yield part.name, f"@{_saved(counterexample.buffers[part.name], dtype)}"
        elif part.kind is Kind.SCALAR and part.name in counterexample.scalars:
            yield part.name, _literal(counterexample.scalars[part.name], dtype)
    for part in parts:
        if (name := row_width_name(part.name)) in counterexample.scalars:
            yield name, str(counterexample.scalars[name])


def _saved(data: bytes, dtype: np.dtype[Any]) -> Path:
    digest = hashlib.sha256(data + repr(dtype).encode()).hexdigest()
    file = cache.entry("runs", digest[:_DIGEST_CHARACTERS]) / "case.npy"
    np.save(file, arrays.packed(np.frombuffer(data, dtype)))
    return file


def _literal(bits: int, dtype: np.dtype[Any]) -> str:
    unsigned = np.array(bits % 256**dtype.itemsize, f"u{dtype.itemsize}")
    return str(unsigned.view(dtype).item()).lower()

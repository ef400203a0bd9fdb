"""`load`, and the objects behind `kernels.softmax[grid, block](...)`."""

import copy
import operator
import os
import re
import sys
import warnings
import weakref
from collections import UserDict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NoReturn, Protocol, Self, SupportsIndex

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.model.kernels import Kernel as SourceKernel
from oxide_analyzers.syntax import nodes
from oxide_lsp.api import background, binding, generics
from oxide_lsp.api.binding import BoundArguments
from oxide_lsp.api.loaded_file import Launched, LoadedFile
from oxide_lsp.api.reports import CompileError, KernelError, KernelWarning, LaunchReport
from oxide_lsp.compile import constant_memory, policy
from oxide_lsp.engine import instances
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.devices import DeviceKind
from oxide_lsp.features import batch
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import run_text
from oxide_lsp.workspace import runs, settings
from oxide_lsp.workspace.loading import LoadContext

Extents = SupportsIndex | Sequence[SupportsIndex]
"""A grid or a block: one to three whole numbers."""


def load(
    path: str | os.PathLike[str],
    *,
    features: Sequence[str] | str = (),
    default_features: bool | None = None,
    on: Literal["auto", "cpu", "gpu"] | None = None,
    device: int | None = None,
    timeout: float | None = None,
    compiler: Literal["auto", "embedded", "cargo-oxide"] | None = None,
    arch: str | None = None,
) -> "Kernels":
    """Compiles the kernels of a `.rs` or `.cu` file, and of the crate that it is in.

    `features` are Cargo's. `on` is `gpu`, `cpu` for the emulator, or `auto` for the GPU if there is one. `device` picks
    a GPU, and a launch is stopped after `timeout` seconds. What is left out is as `oxide-lsp.toml` has it.
    """
    file = batch.absolute(Path(path).expanduser())
    if file.suffix not in batch.SUFFIXES or file.is_dir():
        raise ToolError(f"{path} is not a Rust file; give the `.rs` or `.cu` file that has the kernels")
    feature_names = features.replace(",", " ").split() if isinstance(features, str) else list(features)
    overrides = {
        "compile": {
            "features": feature_names or None,
            "default_features": default_features,
            "compiler": compiler,
            "arch": arch,
        },
        "run": {"on": on, "device": device, "timeout": timeout},
    }
    try:
        settings.overlaid(settings.Settings(), overrides)
    except ToolError as error:
        raise ValueError(re.sub(r"^`\w+\.", "`", str(error))) from None  # the keyword has no section
    return Kernels(LoadedFile(file, LoadContext(overrides=overrides)))


class Kernels:
    """What `load` gives. Each kernel is an attribute, and an item by any name that `--kernel` takes.

    A launch uses the source as it is then, and compiles only what has changed.
    """

    def __init__(self, file: LoadedFile) -> None:
        self._file = file
        self.constants: MutableMapping[str, object] = _Constants(self)
        """Values for constant memory, by the static's name. Each holds for all later launches."""
        self._snapshot()

    def __getitem__(self, name: str) -> "Kernel":
        try:
            self._snapshot().kernel(self._file.path, name)
        except CompileError:
            raise
        except ToolError as error:
            raise KeyError(str(error)) from None
        return Kernel(self, name)

    def __getattr__(self, name: str) -> "Kernel":
        if name.startswith("_"):  # such as what a notebook or `copy` looks for
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        """The names of the kernels."""
        snapshot = self._snapshot()
        kernels = snapshot.kernels_in(self._file.path) or snapshot.analysis.kernels
        return iter(dict.fromkeys(snapshot.label(kernel) for kernel in kernels if not kernel.is_switched_off))

    def __dir__(self) -> list[str]:
        return ["close", "constants", *filter(str.isidentifier, self)]

    def __repr__(self) -> str:
        return f"<kernels of {self._file.path}: {', '.join(self)}>"

    def close(self) -> None:
        """Ends the worker processes, unless other `Kernels` use them. Python's exit does that too."""
        background.shared.release(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _snapshot(self) -> Snapshot:
        snapshot = background.shared.call(self, self._file.current)
        while self._file.notices:
            warnings.warn(self._file.notices.pop(), KernelWarning, stacklevel=4)
        return snapshot

    def _launch(self, name: str, geometry: LaunchOptions, /, *positional: object, **named: object) -> LaunchReport:
        __tracebackhide__ = True  # pytest then shows the caller's line, and not ours
        snapshot = self._snapshot()
        kernel = snapshot.kernel(self._file.path, name)
        if name in (kernel.name, kernel.qualified_name) and policy.takes_instances(snapshot.project, kernel):
            name = _instance_for(
                snapshot, kernel, name, binding.by_name(name, kernel.parameter_names, positional, named)
            )

        signature = background.shared.call(self, partial(self._file.signature, name=name))
        given = binding.by_name(name, [parameter.name for parameter in signature.parameters], positional, named)
        bound = BoundArguments(name, signature, given, self.constants)
        options = replace(geometry, arguments=bound.texts, values=bound.values)
        launched = background.shared.call(self, partial(self._file.launch, name=name, options=options))

        description, outcome = launched.result.launch.description, launched.result.outcome
        sys.stdout.write(outcome.printed)
        if launched.result.has_errors:
            raise KernelError(run_text.headline(description, replace(outcome, is_complete=False)), launched.findings)
        bound.fill(outcome.outputs)
        for finding in launched.findings:
            warnings.warn(f"in `{name}`:\n{finding}", KernelWarning, stacklevel=2)
        return _report(name, launched)


def _instance_for(snapshot: Snapshot, kernel: SourceKernel, name: str, given: Mapping[str, object]) -> str:
    """The one that the arguments' dtypes imply. Otherwise the kernel's name stands for those that its source has."""
    if arguments := generics.inferred(kernel, given):
        return instances.spelled(name, arguments)
    if not snapshot.latest_entries(kernel):
        parameters = ", ".join(instances.parameters_of(kernel))
        raise TypeError(f"the arguments of `{name}` do not tell its <{parameters}>; give those to `.instance(...)`")
    return name


def _report(name: str, launched: Launched) -> LaunchReport:
    outcome = launched.result.outcome
    return LaunchReport(
        kernel=name,
        on="gpu" if outcome.device.kind is DeviceKind.GPU else "cpu",
        device=outcome.device.name,
        milliseconds=outcome.median_ms,
        printed=outcome.printed,
        warnings=tuple(launched.findings),
    )


class Launcher(Protocol):
    """A kernel with its grid and block."""

    def __call__(self, *arguments: object, **named_arguments: object) -> LaunchReport:
        """Runs it, waits for it, and copies what it wrote into the arrays that it was given."""


class Kernel:
    """One kernel. `kernel[grid, block]` or `kernel[grid, block, shared_bytes]` is the function that launches it."""

    def __init__(self, kernels: Kernels, name: str) -> None:
        self._kernels = kernels
        self.name = name

    def instance(self, *arguments: object) -> "Kernel":
        """`sgemm.instance(8, np.float32)` is `sgemm::<8, f32>`. A type may be Rust's text too."""
        return Kernel(self._kernels, instances.spelled(self.name, tuple(map(generics.spelled, arguments))))

    def __getitem__(self, geometry: tuple[Extents, Extents] | tuple[Extents, Extents, SupportsIndex]) -> Launcher:
        if not isinstance(geometry, tuple) or len(geometry) not in (2, 3):
            raise TypeError(f"launch it as `{self.name}[grid, block]` or `{self.name}[grid, block, shared_bytes]`")
        grid, block, shared_bytes = (*geometry, 0)[:3]
        options = LaunchOptions(_extents("grid", grid), _extents("block", block), _shared_bytes(shared_bytes))
        return partial(self._kernels._launch, self.name, options)

    def __call__(self, *arguments: object, **named_arguments: object) -> NoReturn:
        raise TypeError(f"`{self.name}` needs a grid and a block: launch it as `{self.name}[grid, block](...)`")

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"


def _extents(what: str, given: Any) -> Dim3:
    try:
        numbers = given if isinstance(given, Sequence) else [given]
        return runs.extents([operator.index(number) for number in numbers])
    except (TypeError, ValueError):
        raise TypeError(f"the {what} cannot be {given!r}; give one to three integers, each 1 or more") from None


def _shared_bytes(given: Any) -> int:
    if not isinstance(given, SupportsIndex) or operator.index(given) < 0:
        raise TypeError(f"the shared memory cannot be {given!r}; give a number of bytes")
    return operator.index(given)


class _Constants(UserDict[str, object]):
    """It refuses a name that no kernel could read, and keeps a copy of each value, as the GPU's memory would."""

    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self._kernels = weakref.proxy(kernels)

    def __setitem__(self, name: str, value: object) -> None:
        known = _constant_names(self._kernels._snapshot())
        if name not in known:
            raise KeyError(f"there is no constant `{name}`; there is: {', '.join(sorted(known)) or 'none'}")
        self.data[name] = copy.deepcopy(value)


def _constant_names(snapshot: Snapshot) -> set[str]:
    """Those in the PTX, and those in the source, which a generic kernel with no instance yet may read."""
    names = set()
    for kernel in snapshot.analysis.kernels:
        for entry in snapshot.latest_entries(kernel):
            names |= {constant_memory.constant_name(each.name) for each in constant_memory.declared_in(entry.ptx)}
    for item in snapshot.project.program.items.values():
        if item.kind == "static_item" and "ConstantMemory" in nodes.text(nodes.field(item.node, "type")):
            names.add(item.name)
    return names

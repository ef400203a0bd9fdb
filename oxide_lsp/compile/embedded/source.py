"""rustc's host IR, with what all its kernels share: layouts, shared statics and cleaned function bodies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from oxide_analyzers.ptx.symbols import Name, demangle
from oxide_lsp.compile.embedded import host_code, intrinsics, ir, lines, maths, wide_copies
from oxide_lsp.compile.embedded.ir import IrFunction, IrModule
from oxide_lsp.compile.embedded.layouts import TypeLayout
from oxide_lsp.compile.embedded.lines import Locations
from oxide_lsp.compile.result import BuildPurpose

SUPPORT_CRATE = "__oxide"
DEVICE_CRATES = ("cuda_device::", "cuda_intrinsics::")
LAYOUT_MARKER = f"{SUPPORT_CRATE}::layout"

_UNCHECKED_MARKER = "__unchecked_indexing_config"
_CALL = re.compile(
    rf"^(?P<head>  (?:\S+ = )?(?:tail )?call [^@\n]*@)(?P<callee>{ir.NAME})\((?P<rest>.*?)(?P<line>(?:, !dbg !\d+)?)$",
    re.MULTILINE,
)
_FUSIBLE = re.compile(r"= (fadd|fsub|fmul) ")
_FIRST_LIBRARY_NUMBER = 100


@dataclass(frozen=True, slots=True)
class Inputs:
    """What lowering is given, besides the entries to make."""

    texts: tuple[str, ...]
    """The IR of the crate, and then of each local crate that it links."""
    libraries: Mapping[str, Path]
    """The IR of other crates, by name. One is read only if a kernel needs something of it."""
    stub_names: Mapping[str, str]
    """What the numbered stubs of `cuda-intrinsics` are called."""
    files: lines.Files
    fuse: bool
    """A multiplication and an addition may become one instruction."""
    purpose: BuildPurpose


@dataclass(frozen=True, slots=True)
class SpecialisedStub:
    """A stub as one call uses it, because its instruction depends on that call's constant arguments."""

    function: IrFunction
    constants: tuple[int | bytes | None, ...]


@lru_cache(maxsize=16)
def _library(path: Path, modified_at: int, number: int) -> IrModule:
    return ir.parse(path.read_text(encoding="utf-8"), number)


class HostIr:
    """The IR of one run of the front end. Each kernel's module is made from it."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.module = ir.merged([ir.parse(text, number) for number, text in enumerate(inputs.texts)])
        self.locations = Locations(self.module.metadata, inputs.files)
        self.specialised: dict[str, SpecialisedStub] = {}
        self._unread_libraries = {crate: _FIRST_LIBRARY_NUMBER + index for index, crate in enumerate(inputs.libraries)}
        self._bodies: dict[tuple[str, bool], str] = {}
        self.markers = self._find_markers()
        """The functions of the support crate, and those that its macros made."""
        self.type_sizes = self._find_type_sizes()
        self.shared_statics = self._find_shared_statics()

    def _find_markers(self) -> dict[str, Name]:
        defined = [symbol for symbol, function in self.module.functions.items() if function.body]
        return {symbol: demangle(symbol) for symbol in defined if SUPPORT_CRATE in symbol}

    def _find_type_sizes(self) -> dict[Name, int]:
        sizes = {}
        for symbol, name in self.markers.items():
            if name.path == LAYOUT_MARKER:
                sizes[name.type_argument()] = self.layout(symbol).size
        return sizes

    def _find_shared_statics(self) -> dict[str, TypeLayout]:
        """Reads the functions that `describe!` made. For any other static they call nothing, or an empty method."""
        statics = {}
        for description in self.markers:
            if not description.endswith("__oxide_describe"):
                continue
            used = self.uses(description)
            methods = [symbol for symbol in used if demangle(symbol).path.startswith(f"{SUPPORT_CRATE}::Static::")]
            if not methods or not self.uses(methods[0]):
                continue
            variables = [symbol for symbol in used if symbol in self.module.variables]
            if not variables:
                raise ir.not_found("the address of a static in shared memory", demangle(description).path)
            statics[variables[0]] = self._shared_layout(methods[0])
        return statics

    def _shared_layout(self, method: str) -> TypeLayout:
        layout = self.layout(method)
        name = demangle(method)
        if name.last == "whole":
            return layout
        numbers = [argument for argument in name.type_argument().arguments if isinstance(argument, int)]
        # A `Barrier` has no count. And a symbol leaves out an argument that has its default, as the alignment may.
        count, *alignments = numbers or [1]
        return TypeLayout(layout.size * count, max([layout.align, *alignments]))

    def uses(self, symbol: str) -> list[str]:
        """The globals that a function's body names."""
        return list(ir.uses(self.module.functions[symbol].body or ""))

    def layout(self, marker: str) -> TypeLayout:
        """What a `layout` marker returns, or the first one that another marker calls."""
        for used in self.uses(marker):
            if demangle(used).path == LAYOUT_MARKER:
                return self.layout(used)
        returned = re.search(r"ret i64 (\d+)", self.module.functions[marker].body or "")
        packed = int(ir.expect(returned, "the size of a type", str(demangle(marker)))[1])
        return TypeLayout(size=packed >> 32, align=packed & 0xFFFF_FFFF)

    def name(self, symbol: str) -> Name:
        """The Rust name of a symbol. A numbered stub goes by its public name."""
        name = demangle(symbol)
        if name.path.startswith(DEVICE_CRATES) and name.last in self.inputs.stub_names:
            return Name(f"cuda_intrinsics::{self.inputs.stub_names[name.last]}", name.arguments)
        return name

    def link(self, symbol: str) -> None:
        """Reads the libraries that may define what is only declared. A mangled symbol names its crate."""
        is_mangled = symbol.startswith("_R")
        for crate in list(self._unread_libraries):
            if crate in symbol or not is_mangled:
                path = self.inputs.libraries[crate]
                library = _library(path, path.stat().st_mtime_ns, self._unread_libraries.pop(crate))
                self.module = ir.merged([library, self.module])

    def body(self, function: IrFunction, is_build_checked: bool) -> str:
        """A function's instructions for the GPU."""
        key = (function.name, is_build_checked)
        if key not in self._bodies:
            is_checked = is_build_checked and not self._has_unchecked_marker(function)
            body = host_code.portable(function.body or "")
            body = _CALL.sub(lambda call: self._lowered_call(call, is_checked), body)
            body = maths.exact_remainders(body)
            if not self.inputs.purpose.has_debug_information:
                body = wide_copies.widened(body)
            if self.inputs.fuse:
                body = _FUSIBLE.sub(r"= \1 contract ", body)
            self._bodies[key] = body
        return self._bodies[key]

    def _has_unchecked_marker(self, function: IrFunction) -> bool:
        """`#[kernel(unchecked_indexing)]` leaves a call in the body that it applies to, and in no helper's."""
        if _UNCHECKED_MARKER not in (function.body or ""):
            return False
        called = [demangle(symbol) for symbol in self.uses(function.name)]
        return any(name.path.startswith(DEVICE_CRATES) and name.last == _UNCHECKED_MARKER for name in called)

    def _lowered_call(self, call: re.Match[str], is_checked: bool) -> str:
        """A panic becomes a trap, and a stub that reads its constant arguments gets a copy for this call."""
        callee = self.module.functions.get(call["callee"])
        if callee is None:
            return call[0]
        name = self.name(callee.name)
        if "noreturn" in callee.attributes and name.path.startswith(("core::", "std::")):
            is_unchecked_index = name.last == "panic_bounds_check" and not is_checked
            if is_unchecked_index or name.path == "core::hint::unreachable_unchecked":
                return ""  # `unreachable` follows, so LLVM deletes the test
            return f"  call void @llvm.trap(){call['line']}"
        if name.path.startswith(DEVICE_CRATES) and intrinsics.reads_constants(name):
            symbol = f"{callee.name}.{len(self.specialised)}"
            arguments, _ = ir.split(call["rest"])
            constants = tuple(self._constant(argument) for argument in arguments if " sret(" not in argument)
            self.specialised[symbol] = SpecialisedStub(callee, constants)
            return f"{call['head']}{symbol}({call['rest']}{call['line']}"
        return call[0]

    def _constant(self, argument: str) -> int | bytes | None:
        """The value of a call's argument, if it is an integer constant or the address of constant bytes."""
        operand = argument.rpartition(" ")[2]
        if re.fullmatch(r"-?\d+", operand):
            return int(operand)
        if not operand.startswith("@"):
            return None
        text = re.search(r' c"([^"]*)"', self.module.variables.get(operand[1:], ""))
        return ir.unescaped(text[1]) if text else None

    @cached_property
    def debug_information(self) -> str:
        return lines.full_debug_information(self.module)

"""rustc's host IR, with what all its kernels share: layouts, shared statics and cleaned function bodies."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from oxide_analyzers.ptx.symbols import Name, demangle
from oxide_lsp.compile.embedded import intrinsics, ir, lines, maths
from oxide_lsp.compile.embedded.lines import Locations

SUPPORT_CRATE = "__oxide"
DEVICE_CRATES = ("cuda_device::", "cuda_intrinsics::")

# cuda-oxide promises LLVM none of these, and with a barrier or a cast `&[T]` they would be false.
PROMISE = re.compile(r" (?:noalias|readonly|readnone|nocapture|captures\([^()]*\))(?=[ ,)])")
_GROUP = re.compile(r" #\d+(?=,|$)", re.MULTILINE)
_HINT = re.compile(r", !(?!dbg )[\w.]+ !\d+")
_COMMENT = re.compile(r"\n;.*|; preds = .*")
_CALL = re.compile(rf"^(  (?:\S+ = )?(?:tail )?call [^@\n]*@)({ir.NAME})\((.*?)((?:, !dbg !\d+)?)$", re.MULTILINE)
# Rust's precompiled library has clean-up paths even where panics abort. Nothing unwinds on a GPU.
_UNWINDING = [
    (re.compile(r"\binvoke (.*)\n\s+to (label \S+) unwind label [^,\n]+(.*)"), r"call \1\3\n  br \2"),
    (re.compile(r"= landingpad (.*)\n\s+(?:cleanup|filter|catch).*"), r"= freeze \1 poison"),
    (re.compile(r"^  resume .*", re.MULTILINE), "  unreachable"),
]
# A library that asks the host's CPU what it can do is told "nothing", and takes its portable path.
_PROBE = re.compile(r'(= )(?:tail )?call (?:noundef )?(\{[^}]*\}|i64) (?:asm [^"]*"[^"]*cpuid|@llvm\.x86\.xgetbv).*')
_FUSIBLE = re.compile(r"= (fadd|fsub|fmul) ")
_FIRST_LIBRARY = 100


@dataclass(frozen=True, slots=True)
class Inputs:
    texts: tuple[str, ...]
    """The IR of the crate, and then of each local crate that it links."""
    libraries: Mapping[str, Path]
    """The IR of other crates, by name. One is read only if a kernel needs something of it."""
    stub_names: Mapping[str, str]
    """What the numbered stubs of `cuda-intrinsics` are called."""
    files: lines.Files
    fuse: bool
    debug: bool


@dataclass(frozen=True, slots=True)
class Special:
    """A stub as one call uses it."""

    function: ir.Function
    constants: tuple[int | bytes | None, ...]


@lru_cache(maxsize=16)
def _library(path: Path, stamp: int, number: int) -> ir.Module:
    return ir.parse(path.read_text(encoding="utf-8"), number)


class Source:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.debug = inputs, inputs.debug
        self.module = ir.merged([ir.parse(text, number) for number, text in enumerate(inputs.texts)])
        self.locations = Locations(self.module.metadata, inputs.files)
        self.specials: dict[str, Special] = {}
        self._unread = {name: _FIRST_LIBRARY + index for index, name in enumerate(inputs.libraries)}
        self._bodies: dict[tuple[str, bool], str] = {}
        own = [f for f in self.module.functions.values() if f.body and SUPPORT_CRATE in f.name]
        self.markers = {function.name: demangle(function.name) for function in own}
        """The functions of the support crate, and those that its macros made."""
        self.sizes = {
            name.type_argument(): self.layout(symbol)[0]
            for symbol, name in self.markers.items()
            if name.path == f"{SUPPORT_CRATE}::layout"
        }
        described = (f for f in own if f.name.endswith("__oxide_describe"))
        self.shared = dict(pair for f in described for pair in self._shared(list(ir.uses(f.body or ""))))

    def layout(self, marker: str) -> tuple[int, int]:
        """The size and alignment that a `layout` marker gives, or the one that another marker calls."""
        body = self.module.functions[marker].body or ""
        inner = next((used for used in ir.uses(body) if demangle(used).path == f"{SUPPORT_CRATE}::layout"), None)
        if inner is not None:
            return self.layout(inner)
        value = re.search(r"ret i64 (\d+)", body)
        return divmod(int(value[1]), 2**32) if value else (8, 8)

    def _shared(self, used: list[str]) -> Iterator[tuple[str, tuple[int, int]]]:
        """The size and alignment of the static that a description is of, if it is shared memory."""
        marker = next((n for n in used if demangle(n).path.startswith(f"{SUPPORT_CRATE}::Static::")), None)
        static = next((name for name in used if name in self.module.variables), None)
        if marker is not None and static is not None and demangle(marker).last == "whole":
            yield static, self.layout(marker)
        elif marker is not None and static is not None:
            arguments, (size, align) = demangle(marker).type_argument().arguments, self.layout(marker)
            # A symbol leaves out an argument that has its default, as the alignment mostly does.
            count, *asked = (argument for argument in arguments or (1,) if isinstance(argument, int))
            yield static, (size * count, max([align, *asked]))

    def name(self, symbol: str) -> Name:
        found = demangle(symbol)
        known = self.inputs.stub_names.get(found.last) if found.path.startswith(DEVICE_CRATES) else None
        return Name(f"cuda_intrinsics::{known}", found.arguments) if known else found

    def link(self, symbol: str) -> None:
        """Reads the libraries that may define what is only declared."""
        for crate in [crate for crate in self._unread if crate in symbol or not symbol.startswith("_R")]:
            path = self.inputs.libraries[crate]
            self.module = ir.merged([_library(path, path.stat().st_mtime_ns, self._unread.pop(crate)), self.module])

    def body(self, function: ir.Function, is_checked: bool) -> str:
        """A function's instructions, without what only holds on the host. It may lose its bounds checks."""
        if (function.name, is_checked) not in self._bodies:
            body = _GROUP.sub("", _HINT.sub("", _COMMENT.sub("", f"\n{function.body}")))
            for pattern, replacement in _UNWINDING if " landingpad " in body or " resume " in body else ():
                body = pattern.sub(replacement, body)
            body = _CALL.sub(lambda call: self._call(call, is_checked), PROMISE.sub("", body))
            body = _PROBE.sub(r"\1freeze \2 zeroinitializer", body) if "cpuid" in body or "xgetbv" in body else body
            body = maths.exact_remainders(body) if " frem " in body else body
            body = _FUSIBLE.sub(r"= \1 contract ", body) if self.inputs.fuse else body
            self._bodies[function.name, is_checked] = body
        return self._bodies[function.name, is_checked]

    def _call(self, call: re.Match[str], is_checked: bool) -> str:
        callee = self.module.functions.get(call[2])
        if callee is None:
            return call[0]
        name = self.name(callee.name)
        if "noreturn" in callee.attributes and name.path.startswith(("core::", "std::")):
            is_bounds_check = name.last == "panic_bounds_check"
            return "" if is_bounds_check and not is_checked else f"  call void @llvm.trap(){call[4]}"
        if name.path.startswith(DEVICE_CRATES) and intrinsics.reads_constants(name):
            symbol = f"{callee.name}.{len(self.specials)}"
            given = [argument for argument in ir.split(call[3])[0] if " sret(" not in argument]
            self.specials[symbol] = Special(callee, tuple(self._constant(one.rpartition(" ")[2]) for one in given))
            return f"{call[1]}{symbol}({call[3]}{call[4]}"
        return call[0]

    def _constant(self, operand: str) -> int | bytes | None:
        if re.fullmatch(r"-?\d+", operand):
            return int(operand)
        text = re.search(r' c"([^"]*)"', self.module.variables.get(operand[1:], "")) if operand[0] == "@" else None
        return ir.unescaped(text[1]) if text else None

    @cached_property
    def debug_information(self) -> str:
        return lines.full_debug_information(self.module)

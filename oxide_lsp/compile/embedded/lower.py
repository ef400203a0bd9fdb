"""From rustc's host IR to an NVPTX module for each kernel: text in, text out.

Each kernel gets a module of its own, so that one that cannot be compiled leaves the others alone,
and one that an edit did not touch is found in the cache.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from oxide_lsp.compile.embedded import entries, intrinsics, ir, lines, maths
from oxide_lsp.compile.embedded.lines import Chain, LineTable, Locations
from oxide_lsp.compile.embedded.symbols import Name, demangle
from oxide_lsp.compile.result import Line, Signature

SUPPORT_CRATE = "__oxide"
_DEVICE_CRATES = ("cuda_device::", "cuda_intrinsics::")
_UNREWRITTEN = "called outside #[kernel]"

# cuda-oxide promises LLVM none of these, and with a barrier or a cast `&[T]` they would be false.
_PROMISE = re.compile(r" (?:noalias|readonly|readnone|nocapture|captures\([^()]*\))(?=[ ,)])")
_GROUP = re.compile(r" #\d+(?=,|$)", re.MULTILINE)
_HINT = re.compile(r", !(?!dbg )[\w.]+ !\d+")
_COMMENT = re.compile(r"\n;.*|; preds = .*")
_CALL = re.compile(rf"^  (?:\S+ = )?(?:tail )?call [^@\n]*@({ir.NAME})\(.*?((?:, !dbg !\d+)?)$", re.MULTILINE)
# Rust's precompiled library has clean-up paths even where panics abort. Nothing unwinds on a GPU.
_UNWINDING = [
    (re.compile(r"\binvoke (.*)\n\s+to (label \S+) unwind label [^,\n]+(.*)"), r"call \1\3\n  br \2"),
    (re.compile(r"= landingpad (.*)\n\s+(?:cleanup|filter|catch).*"), r"= freeze \1 poison"),
    (re.compile(r"^  resume .*", re.MULTILINE), "  unreachable"),
]
_FUSIBLE = re.compile(r"= (fadd|fsub|fmul) ")
_LINKAGE = re.compile(r"^(?:(?:private|internal|hidden|dso_local|weak_odr|linkonce_odr|available_externally) )*")
_PLACEMENT = re.compile(r', (?:section "[^"]*"|comdat(?:\([^)]*\))?|!dbg !\d+)')


@dataclass(frozen=True, slots=True)
class Wanted:
    """One entry to make."""

    shim: str
    name: str
    parameters: tuple[str, ...]
    line: Line
    domain: int


@dataclass(frozen=True, slots=True)
class Lowered:
    text: str
    signature: Signature
    chains: tuple[Chain, ...]
    """What each line number in the module stands for."""
    from_libdevice: tuple[tuple[str, str], ...]
    """The name and the declaration of each libdevice function that the module lacks."""


def lower_all(
    text: str, wanted: Sequence[Wanted], files: frozenset[str], fuse: bool, debug: bool
) -> list[Lowered | str]:
    """For each wanted entry its module, or why there is none."""
    source = _Source(text, files, fuse, debug)
    return [_Kernel(source, one).lower() for one in wanted]


class _Source:
    """rustc's module, with what all its kernels share."""

    def __init__(self, text: str, files: frozenset[str], fuse: bool, debug: bool) -> None:
        self.text, self.fuse, self.debug = text, fuse, debug
        self.module = ir.parse(text)
        self.locations = Locations(self.module.metadata, files)
        self.layouts: dict[Name, tuple[int, int]] = {}
        self.shared: dict[str, tuple[int, int]] = {}
        self._bodies: dict[str, str] = {}
        for function in self.module.functions.values():
            if function.body and SUPPORT_CRATE in function.name:
                name, value = demangle(function.name), re.search(r"ret i64 (\d+)", function.body)
                if name.path == f"{SUPPORT_CRATE}::layout" and value:
                    self.layouts[name.type_argument()] = divmod(int(value[1]), 2**32)
        for function in self.module.functions.values():
            if function.body and function.name.endswith("__oxide_describe"):
                self.shared.update(self._shared(list(ir.uses(function.body))))
        self.sizes = {name: size for name, (size, _) in self.layouts.items()}

    def _shared(self, used: list[str]) -> Iterator[tuple[str, tuple[int, int]]]:
        """The size and alignment of the static that a description is of, if it is shared memory."""
        marker = next((name for n in used if (name := demangle(n)).path == f"{SUPPORT_CRATE}::Static::describe"), None)
        static = next((name for name in used if name in self.module.variables), None)
        if marker is not None and static is not None:
            arguments = marker.type_argument().arguments
            size, align = self.layouts[marker.type_argument().type_argument()] if arguments else (8, 8)
            # A symbol leaves out an argument that has its default, as the alignment mostly does.
            count, *asked = (argument for argument in arguments or (1,) if isinstance(argument, int))
            yield static, (size * count, max([align, *asked]))

    def body(self, function: ir.Function) -> str:
        """A function's instructions, without what only holds on the host."""
        if function.name not in self._bodies:
            body = _GROUP.sub("", _HINT.sub("", _COMMENT.sub("", f"\n{function.body}")))
            for pattern, replacement in _UNWINDING if " landingpad " in body or " resume " in body else ():
                body = pattern.sub(replacement, body)
            body = _CALL.sub(self._trap_for_panic, _PROMISE.sub("", body))
            body = maths.exact_remainders(body) if " frem " in body else body
            self._bodies[function.name] = _FUSIBLE.sub(r"= \1 contract ", body) if self.fuse else body
        return self._bodies[function.name]

    def _trap_for_panic(self, call: re.Match[str]) -> str:
        callee = self.module.functions.get(call[1])
        never_returns = callee is not None and "noreturn" in callee.attributes
        if never_returns and demangle(call[1]).path.startswith(("core::", "std::")):
            return f"  call void @llvm.trap(){call[2]}"
        return call[0]

    @cached_property
    def debug_information(self) -> str:
        return lines.full_debug_information(self.text, self.module.metadata)


class _Kernel:
    def __init__(self, source: _Source, wanted: Wanted) -> None:
        self.source, self.wanted = source, wanted
        self.table = LineTable(source.locations)
        self.renamed: dict[str, str] = {}
        self.named: Counter[str] = Counter()
        self.from_libdevice: dict[str, str] = {}
        self.dynamic_alignment = 16
        self.refusal: str | None = None

    def lower(self) -> Lowered | str:
        source, wanted = self.source, self.wanted
        if wanted.shim not in source.module.functions:
            return "it is switched off by a `cfg` attribute"
        signature = self._signature()
        header, body = entries.entry(signature, wanted.shim)
        body, attachment = (body, "") if source.debug else self.table.function(body, None, (wanted.line,))
        pieces, waiting, seen = [], [wanted.shim], {wanted.shim}
        while waiting:
            head, rest = self._definition(waiting.pop())
            pieces.append((head, rest))
            fresh = [name for name in ir.uses(rest) if name not in seen]
            seen.update(fresh)
            waiting += fresh
        if self.refusal is not None:
            return self.refusal
        text = [
            *source.module.types,
            f"{header}{attachment} {{\n{body}}}",
            *(head + ir.rename(rest, self.renamed) for head, rest in pieces),
            source.debug_information if source.debug else self.table.text(),
        ]
        if intrinsics.DYNAMIC_SHARED in seen:
            align = self.dynamic_alignment
            text.append(f"@{intrinsics.DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align {align}")
        return Lowered("\n".join(text), signature, tuple(self.table.chains), tuple(self.from_libdevice.items()))

    def _signature(self) -> Signature:
        shim = self.source.module.functions[self.wanted.shim]
        markers = [
            n for used in ir.uses(shim.body or "") if (n := demangle(used)).path == f"{SUPPORT_CRATE}::parameter"
        ]
        types = {marker.arguments[1]: marker.type_argument() for marker in markers}
        parameters = (
            entries.parameter(name, types[index], *self.source.layouts[types[index]])
            for index, name in enumerate(self.wanted.parameters)
        )
        return Signature(self.wanted.name, tuple(parameters))

    def _definition(self, symbol: str) -> tuple[str, str]:
        """A global's text: the part that names it, and the part that may use others."""
        module = self.source.module
        if symbol in module.variables:
            return self._variable(symbol, module.variables[symbol])
        function = module.functions.get(symbol)
        if (replacement := maths.replacement(symbol)) and (function is None or function.body is None):
            kind = "float" if symbol == "fmodf" else "double"
            result, types = (function.result, function.parameter_types) if function else (kind, [kind, kind])
            self.renamed[symbol] = f"@{replacement}"
            self.from_libdevice[replacement] = f"declare {result} @{replacement}({', '.join(types)})"
            return "", ""
        if function is None or symbol.startswith("llvm."):  # LLVM declares its intrinsics where they are used
            return "", ""
        name = demangle(symbol)
        if name.path.startswith(_DEVICE_CRATES) and (function.body is None or "noinline" in function.attributes):
            return self._stub(function, name)
        if name.path in (f"{SUPPORT_CRATE}::keep", f"{SUPPORT_CRATE}::layout"):
            return self._replaced(function, "ret void" if function.result == "void" else "ret i64 0")
        return self._missing(function) if function.body is None else self._function(function, name)

    def _function(self, function: ir.Function, name: Name) -> tuple[str, str]:
        source, is_shim = self.source, function.name == self.wanted.shim
        body, original = source.body(function), function.body or ""
        if function.name == self.wanted.name:  # the real `#[kernel(f32)]` exports its wrapper as the entry
            self.renamed[function.name] = f"@{function.name}$body"
        if any(_UNREWRITTEN in source.module.variables.get(used, "") for used in ir.uses(original)):
            self.refusal = "it calls an index function where the kernel macros do not rewrite it; add `#[device]`"
        if source.debug:
            attachment = f" !dbg !{function.subprogram}" if function.subprogram else ""
        else:
            body, attachment = self.table.function(body, function.subprogram, (self.wanted.line,) * is_shim)
        kept = function.attributes & {"alwaysinline", "cold", "inlinehint", "noinline", "noreturn"}
        if name.path.startswith(SUPPORT_CRATE) and not source.debug:
            kept = frozenset({"alwaysinline"})
        prefix = _PROMISE.sub("", f" {_LINKAGE.sub('', function.prefix)}")
        parameters = _PROMISE.sub("", ", ".join(function.parameters))
        symbol = self.renamed.get(function.name, f"@{function.name}")
        attributes = " ".join(["convergent", "nounwind", *sorted(kept)])
        return (f"define internal{prefix}{symbol}({parameters}) {attributes}{attachment} {{\n", f"{body}}}")

    def _stub(self, function: ir.Function, name: Name) -> tuple[str, str]:
        stub = intrinsics.Stub(name, function.result, function.parameter_types, self.source.sizes, self.wanted.domain)
        if "DynamicSharedArray" in name.path or name.last == "__dynamic_shared_alignment":
            self.dynamic_alignment = max([self.dynamic_alignment, *(a for a in name.arguments if isinstance(a, int))])
        body = intrinsics.lower(stub)
        return self._missing(function) if body is None else self._replaced(function, body)

    def _replaced(self, function: ir.Function, body: str) -> tuple[str, str]:
        parameters = ", ".join(f"{kind} %a{index}" for index, kind in enumerate(function.parameter_types))
        header = f"define internal {function.result} @{function.name}({parameters}) alwaysinline convergent nounwind"
        return f"{header} {{\n", f"{body}\n}}"

    def _missing(self, function: ir.Function) -> tuple[str, str]:
        """It stays a declaration: if the optimiser does not remove its calls, the PTX shows them.

        A debug build is made only of kernels that passed that test, and removes nothing.
        """
        if self.source.debug and "..." not in function.parameters:
            return self._replaced(function, "call void @llvm.trap()\nunreachable")
        return (f"declare {function.result} @{function.name}({', '.join(function.parameter_types)}) convergent", "")

    def _variable(self, symbol: str, text: str) -> tuple[str, str]:
        readable = re.sub(r"\W", "_", demangle(symbol).last, flags=re.ASCII) if symbol.startswith("_R") else "constant"
        local = f"{readable}_{self.named[readable]}"
        self.named[readable] += 1
        if symbol in self.source.shared:
            size, align = self.source.shared[symbol]
            self.renamed[symbol] = f"addrspacecast (ptr addrspace(3) @{local} to ptr)"
            return f"@{local} = internal addrspace(3) global [{size} x i8] undef, align {align}", ""
        text = _PLACEMENT.sub("", _LINKAGE.sub("", text))
        if text.startswith(("external", "thread_local")):
            self.refusal = f"it uses `{demangle(symbol).path}`, a static that the preview cannot place on the GPU"
        if text.startswith("global"):  # other kernels and the host may write it, so it stays visible
            self.renamed[symbol] = f"@{symbol}"
            return f"@{symbol} = ", text
        self.renamed[symbol] = f"@{local}"
        return f"@{local} = private ", text

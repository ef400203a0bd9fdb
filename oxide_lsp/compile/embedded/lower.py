"""From rustc's host IR to an NVPTX module for each kernel: text in, text out.

Each kernel gets a module of its own, so that one that cannot be compiled leaves the others alone,
and one that an edit did not touch is found in the cache.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.ptx.symbols import Name, demangle
from oxide_lsp.compile.embedded import entries, intrinsics, ir, layouts, maths
from oxide_lsp.compile.embedded.lines import Chain, LineTable
from oxide_lsp.compile.embedded.source import DEVICE_CRATES, PROMISE, SUPPORT_CRATE, Inputs, Source
from oxide_lsp.compile.result import Line, Parameter, Signature

CONSTANT_SECTION = ".constant"
_UNREWRITTEN = "called outside #[kernel]"
_LINKAGE = re.compile(r"^(?:(?:private|internal|hidden|dso_local|weak_odr|linkonce_odr|available_externally) )*")
_PLACEMENT = re.compile(r', (?:section "[^"]*"|comdat(?:\([^)]*\))?|!dbg !\d+)')
_COMPARE = """br label %test
test:
%at = phi i64 [0, %0], [%next, %same]
%more = icmp ult i64 %at, %a2
br i1 %more, label %same, label %equal
same:
%left = getelementptr i8, ptr %a0, i64 %at
%right = getelementptr i8, ptr %a1, i64 %at
%x = load i8, ptr %left
%y = load i8, ptr %right
%next = add i64 %at, 1
%agree = icmp eq i8 %x, %y
br i1 %agree, label %test, label %differ
differ:
%below = icmp ult i8 %x, %y
%sign = select i1 %below, i32 -1, i32 1
ret i32 %sign
equal:
ret i32 0"""

Calls = tuple[tuple[str, Chain], ...]
"""From a kernel inwards: each function that is called, and the user's lines that call it."""


@dataclass(frozen=True, slots=True)
class Wanted:
    """One entry to make."""

    shim: str | int
    """The function that calls the kernel: its symbol, or the number of its `instance` marker."""
    name: str
    kernel: str
    parameters: tuple[str, ...]
    line: Line
    domain: int
    is_checked: bool
    """Without it, indexing in the kernel's own body has no bounds checks."""


@dataclass(frozen=True, slots=True)
class Lowered:
    text: str
    signature: Signature
    chains: tuple[Chain, ...]
    """What each line number in the module stands for."""
    from_libdevice: tuple[tuple[str, str], ...]
    """The name and the declaration of each libdevice function that the module lacks."""
    missing: dict[str, Calls]
    """The functions that have no body, by symbol."""
    bounds: tuple[int, ...]
    """The values that `#[launch_bounds]` works out to, where its macro left them."""


SWITCHED_OFF = "it is switched off by a `cfg` attribute"


def lower_all(inputs: Inputs, wanted: Sequence[Wanted]) -> list[Lowered | str]:
    """For each wanted entry its module, or why there is none."""
    source = Source(inputs)
    return [_Kernel(source, one).lower() for one in wanted]


class _Kernel:
    def __init__(self, source: Source, wanted: Wanted) -> None:
        self.source, self.wanted = source, wanted
        self.table = LineTable(source.locations)
        self.renamed: dict[str, str] = {}
        self.named: Counter[str] = Counter()
        self.from_libdevice: dict[str, str] = {}
        self.users: dict[str, str | None] = {}
        """Each global that is needed, and the first to use it."""
        self.shims: list[str] = []
        self.missing: dict[str, Calls] = {}
        self.bounds: tuple[int, ...] = ()
        self.dynamic_alignment = 16
        self.refusal: str | None = None

    def lower(self) -> Lowered | str:
        source, wanted = self.source, self.wanted
        marker = (f"{SUPPORT_CRATE}::instance", (wanted.shim,))
        shims = (
            s for s, name in source.markers.items() if s == wanted.shim or (name.path, name.arguments[:1]) == marker
        )
        if (shim := next(shims, None)) is None:
            return SWITCHED_OFF
        signature = self._signature(shim)
        header, body = entries.entry(signature, shim)
        body, attachment = (body, "") if source.debug else self.table.function(body, None, (wanted.line,))
        pieces, waiting, self.users = [], [shim], {shim: None}
        for symbol in waiting:
            pieces.append(self._definition(symbol))
            fresh = [name for name in ir.uses(pieces[-1][1]) if name not in self.users]
            self.users.update(dict.fromkeys(fresh, symbol))
            waiting += fresh
        if self.refusal is not None:
            return self.refusal
        # LLVM would turn a `match` into a table of shared addresses, which PTX has no way to write.
        header += ' "no-jump-tables"="true"' * any(symbol in source.shared for symbol in self.users)
        text = [
            *source.module.types,
            f"{header}{attachment} {{\n{body}}}",
            *(head + ir.rename(rest, self.renamed) for head, rest in pieces),
            source.debug_information if source.debug else self.table.text(),
        ]
        if intrinsics.DYNAMIC_SHARED in self.users:
            align = self.dynamic_alignment
            text.append(f"@{intrinsics.DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align {align}")
        chains, from_libdevice = tuple(self.table.chains), tuple(self.from_libdevice.items())
        return Lowered("\n".join(text), signature, chains, from_libdevice, self.missing, self.bounds)

    def _signature(self, shim: str) -> Signature:
        """The markers of the parameters are in the shim, or in the closure that it calls."""
        source, markers, self.shims = self.source, {}, [shim]
        for symbol in self.shims:
            for used in ir.uses(source.module.functions[symbol].body or ""):
                name = source.markers.get(used)
                if name is not None and name.path == f"{SUPPORT_CRATE}::parameter":
                    markers[name.arguments[1]] = used
                elif name is not None and name.last == "{closure}" and symbol == shim:
                    self.shims.append(used)
        parameters = (self._parameter(name, markers[index]) for index, name in enumerate(self.wanted.parameters))
        return Signature(self.wanted.name, tuple(parameters))

    def _parameter(self, name: str, marker: str) -> Parameter:
        source = self.source
        found = entries.parameter(name, source.markers[marker].type_argument(), *source.layout(marker))
        subprogram = source.module.functions[marker].subprogram
        is_described = found.parts is None and source.debug and subprogram
        return layouts.described(found, source.module.metadata, subprogram or "") if is_described else found

    def _definition(self, symbol: str) -> tuple[str, str]:
        """A global's text: the part that names it, and the part that may use others."""
        source = self.source
        if special := source.specials.get(symbol):
            return self._stub(
                replace(special.function, name=symbol), source.name(special.function.name), special.constants
            )
        if symbol in intrinsics.DECLARATIONS:
            return intrinsics.DECLARATIONS[symbol], ""
        function, name = source.module.functions.get(symbol), source.name(symbol)
        is_declared = source.module.variables.get(symbol, "").startswith("external") or (function and not function.body)
        if (replacement := maths.replacement(symbol)) and (is_declared or not function or symbol != name.path):
            kind = "float" if symbol == "fmodf" else "double"
            result, types = (function.result, function.parameter_types) if function else (kind, [kind, kind])
            self.renamed[symbol] = f"@{replacement}"
            self.from_libdevice[replacement] = f"declare {result} @{replacement}({', '.join(types)})"
            return "", ""
        if symbol.startswith("llvm."):  # LLVM declares its intrinsics where they are used
            return "", ""
        if is_declared:
            source.link(symbol)
        if symbol in source.module.variables:
            return self._variable(symbol, source.module.variables[symbol])
        if (function := source.module.functions.get(symbol)) is None:
            return "", ""
        if name.path.startswith(DEVICE_CRATES) and (function.body is None or "noinline" in function.attributes):
            return self._stub(function, name)
        if name.path in (f"{SUPPORT_CRATE}::keep", f"{SUPPORT_CRATE}::layout"):
            return self._replaced(function, "ret void" if function.result == "void" else "ret i64 0")
        if symbol in ("memcmp", "bcmp"):
            return self._replaced(function, _COMPARE)
        if function.needs_host_feature and not name.path.startswith("core::"):
            return self._replaced(function, "unreachable")
        return self._missing(function) if function.body is None else self._function(function, name)

    def _function(self, function: ir.Function, name: Name) -> tuple[str, str]:
        source, wanted, is_shim = self.source, self.wanted, function.name in self.shims
        is_kernel = is_shim or wanted.kernel in name.last
        body, original = source.body(function, wanted.is_checked or not is_kernel), function.body or ""
        if function.name == wanted.name:  # the real `#[kernel(f32)]` exports its wrapper as the entry
            self.renamed[function.name] = f"@{function.name}$body"
        if any(_UNREWRITTEN in source.module.variables.get(used, "") for used in ir.uses(original)):
            self.refusal = "it calls an index function where the kernel macros do not rewrite it; add `#[device]`"
        if source.debug:
            attachment = f" !dbg !{function.subprogram}" if function.subprogram else ""
        else:
            body, attachment = self.table.function(body, function.subprogram, (wanted.line,) * is_shim)
        kept = function.attributes & {"alwaysinline", "cold", "inlinehint", "noinline", "noreturn"}
        # The wrapper that the real macro puts around a generic kernel is the entry, for cuda-oxide.
        is_wrapper = self.users[function.name] in self.shims and name.last.endswith(wanted.kernel)
        if (name.path.startswith(SUPPORT_CRATE) or is_shim or is_wrapper) and not source.debug:
            kept = frozenset({"alwaysinline"})
        prefix = PROMISE.sub("", f" {_LINKAGE.sub('', function.prefix)}")
        parameters = PROMISE.sub("", ", ".join(function.parameters))
        symbol = self.renamed.get(function.name, f"@{function.name}")
        attributes = " ".join(["convergent", "nounwind", *sorted(kept)])
        return (f"define internal{prefix}{symbol}({parameters}) {attributes}{attachment} {{\n", f"{body}}}")

    def _stub(
        self, function: ir.Function, name: Name, constants: tuple[int | bytes | None, ...] = ()
    ) -> tuple[str, str]:
        numbers = tuple(argument for argument in name.arguments if isinstance(argument, int))
        if "DynamicSharedArray" in name.path or name.last == "__dynamic_shared_alignment":
            self.dynamic_alignment = max([self.dynamic_alignment, *numbers])
        if name.last == "__launch_bounds_config":
            self.bounds = self.bounds or numbers
        in_memory = function.returns_in_memory
        parameters, sizes = function.parameter_types[in_memory:], self.source.sizes
        stub = intrinsics.Stub(name, function.result, parameters, in_memory, constants, sizes, self.wanted.domain)
        body = intrinsics.lower(stub)
        return self._missing(function, name) if body is None else self._replaced(function, body)

    def _replaced(self, function: ir.Function, body: str) -> tuple[str, str]:
        names = ["%out"] * function.returns_in_memory + [f"%a{index}" for index in range(len(function.parameters))]
        parameters = ", ".join(f"{kind} {name}" for kind, name in zip(function.parameter_types, names, strict=False))
        header = f"define internal {function.result} @{function.name}({parameters}) alwaysinline convergent nounwind"
        return f"{header} {{\n", f"{body}\n}}"

    def _missing(self, function: ir.Function, name: Name | None = None) -> tuple[str, str]:
        """It stays a declaration: if the optimiser does not remove its calls, the PTX shows them.

        A debug build is made only of kernels that passed that test, and removes nothing.
        """
        if self.source.debug and "..." not in function.parameters:
            return self._replaced(function, "call void @llvm.trap()\nunreachable")
        calls, callee = [((name or demangle(function.name)).path, self._call_site(function.name))], function.name
        while (caller := self.users[callee]) is not None and caller not in self.shims:
            calls.append((demangle(caller).path, self._call_site(caller)))
            callee = caller
        self.missing[function.name] = tuple(reversed(calls))
        return (f"declare {function.result} @{function.name}({', '.join(function.parameter_types)}) convergent", "")

    def _call_site(self, callee: str) -> Chain:
        caller = self.source.module.functions.get(self.users[callee] or "")
        called = re.escape(special.function.name if (special := self.source.specials.get(callee)) else callee)
        call = re.search(rf"@{called}\(.*!dbg !(\d+)", caller.body or "") if caller else None
        return self.source.locations.chain(call[1]) if call else ()

    def _variable(self, symbol: str, text: str) -> tuple[str, str]:
        readable = re.sub(r"\W", "_", demangle(symbol).last, flags=re.ASCII) if symbol.startswith("_R") else "constant"
        local = f"{readable}_{self.named[readable]}"
        self.named[readable] += 1
        if symbol in self.source.shared:
            size, align = self.source.shared[symbol]
            self.renamed[symbol] = f"addrspacecast (ptr addrspace(3) @{local} to ptr)"
            return f"@{local} = internal addrspace(3) global [{size} x i8] undef, align {align}", ""
        is_constant = f'section "{CONSTANT_SECTION}"' in text
        text = _PLACEMENT.sub("", _LINKAGE.sub("", text))
        if text.startswith(("external", "thread_local")):
            self.refusal = f"it uses `{demangle(symbol).path}`, a static that the preview cannot place on the GPU"
        if is_constant:  # the host writes it, so its first value says nothing
            self.renamed[symbol] = f"addrspacecast (ptr addrspace(4) @{symbol} to ptr)"
            return f"@{symbol} = addrspace(4) externally_initialized ", text
        if text.startswith("global"):  # other kernels and the host may write it, so it stays visible
            self.renamed[symbol] = f"@{symbol}"
            return f"@{symbol} = ", text
        self.renamed[symbol] = f"@{local}"
        return f"@{local} = private ", text

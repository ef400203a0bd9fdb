"""From rustc's host IR to an NVPTX module for each kernel: text in, text out.

Each kernel gets a module of its own, so that one that cannot be compiled leaves the others alone,
and one that an edit did not touch is found in the cache.

The entry calls the kernel's *shim*: a function of the device view that reads the parameters from a
table of addresses and calls the kernel. The module holds all that the shim reaches.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.ptx.symbols import Name, demangle
from oxide_lsp.compile.embedded import entries, host_code, intrinsics, ir, maths, parameter_copies, unrolling
from oxide_lsp.compile.embedded.ir import IrFunction
from oxide_lsp.compile.embedded.lines import Chain, LineTable
from oxide_lsp.compile.embedded.source import DEVICE_CRATES, LAYOUT_MARKER, SUPPORT_CRATE, HostIr, Inputs
from oxide_lsp.compile.embedded.statics import CONSTANT_SECTION as CONSTANT_SECTION
from oxide_lsp.compile.embedded.statics import StaticPlacer
from oxide_lsp.compile.macro_names import written_name
from oxide_lsp.compile.result import BuildPurpose, Line, Signature
from oxide_lsp.errors import ToolError

SWITCHED_OFF = "it is switched off by a `cfg` attribute"

# The real index functions are stubs that panic with this text. The kernel macros replace their calls.
_UNREWRITTEN_INDEX_PANIC = "called outside #[kernel]"
_KEPT_ATTRIBUTES = frozenset({"alwaysinline", "cold", "inlinehint", "noinline", "noreturn"})
_MEMCMP_BODY = """br label %test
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
    is_build_checked: bool
    """Without it, no function has bounds checks."""
    grid_constants: frozenset[str] = frozenset()
    """The parameters that are references to a value which the host passes whole."""


@dataclass(frozen=True, slots=True)
class Lowered:
    """One kernel's module. A function that it reaches and nothing defines keeps its symbol in `text`."""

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


@dataclass(frozen=True, slots=True)
class _GlobalText:
    """A function or variable of the module. One that is defined elsewhere has no text."""

    head: str = ""
    """The part that names it."""
    rest: str = ""
    """The part that may use other globals."""


def lower_all(inputs: Inputs, wanted: Sequence[Wanted]) -> list[Lowered | str]:
    """For each wanted entry its module, or why there is none."""
    host = HostIr(inputs)
    results: list[Lowered | str] = []
    for entry in wanted:
        try:
            results.append(_ModuleBuilder(host, entry).build())
        except ToolError as error:
            results.append(str(error))
    return results


def _find_shims(host: HostIr, wanted: str | int) -> list[str]:
    """A kernel's shim, and the closures in it. That of a generic kernel's instance does its work in one."""
    for symbol, name in host.markers.items():
        is_instance = name.path == f"{SUPPORT_CRATE}::instance" and name.arguments[:1] == (wanted,)
        if symbol == wanted or is_instance:
            markers = [used for used in host.uses(symbol) if used in host.markers]
            return [symbol, *(used for used in markers if host.markers[used].last == "{closure}")]
    raise ToolError(SWITCHED_OFF)


class _ModuleBuilder:
    """Makes the module of one entry."""

    def __init__(self, host: HostIr, wanted: Wanted) -> None:
        self._host = host
        self._wanted = wanted
        self._purpose = host.inputs.purpose
        self._is_debug = self._purpose.has_debug_information
        self._shims = _find_shims(host, wanted.shim)
        self._line_table = LineTable(host.locations)
        self._placer = StaticPlacer(host.shared_statics)
        self._first_user: dict[str, str | None] = {}
        """Each global that is needed, and the first one that uses it."""
        self._renamed: dict[str, str] = {}
        self._from_libdevice: dict[str, str] = {}
        self._missing: dict[str, Calls] = {}
        self._launch_bounds: tuple[int, ...] = ()
        self._dynamic_shared_alignment = 16
        self._unroll_factors: dict[str, int] = {}
        """What each loop marker asks for."""
        self._convergent_stubs: set[str] = set()

    def build(self) -> Lowered:
        wanted = self._wanted
        signature = entries.signature(self._host, self._shims, wanted.name, wanted.parameters, wanted.grid_constants)
        header, body = entries.entry(signature, self._shims[0], wanted.grid_constants)
        attachment = ""
        if not self._is_debug:
            body, attachment = self._line_table.function(body, None, (wanted.line,))
        reached = self._reached_globals()
        loop_metadata = self._unroll_loops(reached) if self._unroll_factors else []
        if any(symbol in self._host.shared_statics for symbol in reached):
            # LLVM would turn a `match` into a table of shared addresses, which PTX has no way to write.
            header += ' "no-jump-tables"="true"'

        sections = [*self._host.module.types, f"{header}{attachment} {{\n{body}}}"]
        sections += [text.head + ir.rename(text.rest, self._renamed) for text in reached.values()]
        sections.append(self._host.debug_information if self._is_debug else self._line_table.text())
        sections += loop_metadata + entries.annotations(signature, wanted.grid_constants)
        if intrinsics.DYNAMIC_SHARED in reached:
            align = self._dynamic_shared_alignment
            sections.append(f"@{intrinsics.DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align {align}")
        return Lowered(
            text="\n".join(sections),
            signature=replace(signature, constants=entries.constants(self._host, reached)),
            chains=tuple(self._line_table.chains),
            from_libdevice=tuple(self._from_libdevice.items()),
            missing=self._missing,
            bounds=self._launch_bounds,
        )

    def _reached_globals(self) -> dict[str, _GlobalText]:
        """Everything that the shim uses, breadth first."""
        reached = {}
        queue = [self._shims[0]]
        self._first_user[self._shims[0]] = None
        for symbol in queue:
            reached[symbol] = self._global(symbol)
            for used in ir.uses(reached[symbol].rest):
                if used not in self._first_user:
                    self._first_user[used] = symbol
                    queue.append(used)
        return reached

    def _unroll_loops(self, reached: dict[str, _GlobalText]) -> list[str]:
        """Rewrites each function that has a marked loop, and returns the metadata that those need."""
        uses = {symbol: set(ir.uses(text.rest)) for symbol, text in reached.items()}
        convergent = set(self._convergent_stubs)
        while callers := {symbol for symbol in uses.keys() - convergent if uses[symbol] & convergent}:
            convergent |= callers
        unroller = unrolling.Unroller(self._unroll_factors, convergent)
        for symbol, text in reached.items():
            if uses[symbol] & self._unroll_factors.keys():
                reached[symbol] = _GlobalText(text.head, unroller.apply(text.rest.removesuffix("}")) + "}")
        return unroller.metadata

    def _global(self, symbol: str) -> _GlobalText:
        host = self._host
        if stub := host.specialised.get(symbol):
            return self._stub(replace(stub.function, name=symbol), host.name(stub.function.name), stub.constants)
        if symbol in intrinsics.DECLARATIONS:
            return _GlobalText(intrinsics.DECLARATIONS[symbol])
        if self._take_from_libdevice(symbol):
            return _GlobalText()
        if symbol.startswith("llvm."):  # LLVM declares its intrinsics where they are used
            return _GlobalText()
        if self._is_only_declared(symbol):
            host.link(symbol)
        if symbol in host.module.variables:
            placed = self._placer.place(symbol, host.module.variables[symbol])
            self._renamed[symbol] = placed.operand
            return _GlobalText(placed.head, placed.initialiser)
        if symbol in host.module.functions:
            return self._function(host.module.functions[symbol])
        return _GlobalText()  # such as dynamic shared memory. LLVM rejects a name that stays undefined.

    def _is_only_declared(self, symbol: str) -> bool:
        module = self._host.module
        if symbol in module.functions:
            return not module.functions[symbol].body
        return module.variables.get(symbol, "").startswith("external")

    def _take_from_libdevice(self, symbol: str) -> bool:
        """Redirects the calls of a maths function to libdevice's, and says whether this is one."""
        replacement = maths.replacement(symbol)
        if replacement is None:
            return False
        function = self._host.module.functions.get(symbol)
        is_mangled = symbol != demangle(symbol).path
        if function is not None and function.body and not is_mangled:  # the user's own `sinf`
            return False
        if function is None:  # the call that stands for an `frem`
            result = "float" if symbol == "fmodf" else "double"
            parameters = [result, result]
        else:
            result = function.result
            parameters = function.parameter_types
        self._renamed[symbol] = f"@{replacement}"
        self._from_libdevice[replacement] = f"declare {result} @{replacement}({', '.join(parameters)})"
        return True

    def _function(self, function: IrFunction) -> _GlobalText:
        name = self._host.name(function.name)
        if name.path.startswith(DEVICE_CRATES) and (function.body is None or "noinline" in function.attributes):
            return self._stub(function, name)
        if name.path == f"{SUPPORT_CRATE}::keep":
            return _with_body(function, "ret void")
        if name.path == LAYOUT_MARKER:
            return _with_body(function, "ret i64 0")
        if function.name in ("memcmp", "bcmp"):
            return _with_body(function, _MEMCMP_BODY)
        if function.needs_host_feature and not name.path.startswith("core::"):
            return _with_body(function, "unreachable")
        if function.body is None:
            return self._undefined(function, demangle(function.name))
        return self._defined(function, name)

    def _defined(self, function: IrFunction, name: Name) -> _GlobalText:
        """A function that keeps the body that rustc gave it."""
        self._refuse_unrewritten_index(function)
        body = self._host.body(function, self._wanted.is_build_checked)
        declared = function.parameters
        if self._purpose is BuildPurpose.DEBUGGER and not name.path.startswith("core::"):
            declared, body = parameter_copies.with_copies(declared, body, self._host.module.metadata)
        if self._is_debug:
            attachment = f" !dbg !{function.subprogram}" if function.subprogram else ""
        else:
            added_at = (self._wanted.line,) if function.name in self._shims else ()
            body, attachment = self._line_table.function(body, function.subprogram, added_at)

        symbol = f"@{function.name}"
        if function.name == self._wanted.name:  # the real `#[kernel(f32)]` exports its wrapper under the entry's name
            symbol += "$body"
            self._renamed[function.name] = symbol
        kept = function.attributes & _KEPT_ATTRIBUTES
        is_inlined = self._purpose is BuildPurpose.CHECKS or self._is_part_of_entry(function, name)
        if is_inlined and not self._is_debug:
            kept = frozenset({"alwaysinline"})
        prefix = host_code.without_aliasing_promises(f" {ir.without_linkage(function.prefix)}")
        parameters = host_code.without_aliasing_promises(", ".join(declared))
        attributes = " ".join(["convergent", "nounwind", *sorted(kept)])
        return _GlobalText(f"define internal{prefix}{symbol}({parameters}) {attributes}{attachment} {{\n", f"{body}}}")

    def _refuse_unrewritten_index(self, function: IrFunction) -> None:
        variables = self._host.module.variables
        if any(_UNREWRITTEN_INDEX_PANIC in variables.get(used, "") for used in self._host.uses(function.name)):
            raise ToolError("it calls an index function where the kernel macros do not rewrite it; add `#[device]`")

    def _is_part_of_entry(self, function: IrFunction, name: Name) -> bool:
        """Our own functions and the kernel itself are inlined, whatever their attributes say."""
        if function.name in self._shims or name.path.startswith(SUPPORT_CRATE):
            return True
        is_called_by_shim = self._first_user[function.name] in self._shims
        return is_called_by_shim and written_name(name.path) == self._wanted.kernel

    def _stub(self, function: IrFunction, name: Name, constants: tuple[int | bytes | None, ...] = ()) -> _GlobalText:
        """A function of `cuda-device` that stands for an instruction, or is a marker of its macros."""
        numbers = tuple(argument for argument in name.arguments if isinstance(argument, int))
        if "DynamicSharedArray" in name.path.split("::") or name.last == "__dynamic_shared_alignment":
            self._dynamic_shared_alignment = max([self._dynamic_shared_alignment, *numbers])
        if name.last == "__launch_bounds_config" and not self._launch_bounds:
            self._launch_bounds = numbers
        is_optimised = self._purpose is BuildPurpose.OPTIMISED
        if is_optimised and (factor := unrolling.requested_factor(name, constants)) is not None:
            self._unroll_factors[function.name] = factor
        parameters = function.parameter_types
        stub = intrinsics.Stub(
            name=name,
            result=function.result,
            parameters=parameters[1:] if function.returns_in_memory else parameters,
            returns_in_memory=function.returns_in_memory,
            constants=constants,
            sizes=self._host.type_sizes,
            domain=self._wanted.domain,
        )
        body = intrinsics.lower(stub)
        if body is None:
            return self._undefined(function, name)
        if intrinsics.is_convergent(body):
            self._convergent_stubs.add(function.name)
        return _with_body(function, body)

    def _undefined(self, function: IrFunction, name: Name) -> _GlobalText:
        """It stays a declaration: if the optimiser does not remove its calls, the PTX shows them.

        Any other build is made only of kernels that passed that test, and removes less.
        """
        if self._purpose is not BuildPurpose.OPTIMISED and "..." not in function.parameters:
            return _with_body(function, "call void @llvm.trap()\nunreachable")
        calls = [(name.path, self._call_site(function.name))]
        caller = self._first_user[function.name]
        while caller is not None and caller not in self._shims:
            calls.append((demangle(caller).path, self._call_site(caller)))
            caller = self._first_user[caller]
        self._missing[function.name] = tuple(reversed(calls))
        parameters = ", ".join(function.parameter_types)
        return _GlobalText(f"declare {function.result} @{function.name}({parameters}) convergent")

    def _call_site(self, callee: str) -> Chain:
        """The user's lines at a function's first call. There are none if only a table or a library names it."""
        host = self._host
        caller = host.module.functions.get(self._first_user[callee] or "")
        if caller is None:
            return ()
        if callee in host.specialised:
            callee = host.specialised[callee].function.name
        call = re.search(rf"@{re.escape(callee)}\(.*!dbg !(\d+)", caller.body or "")
        return host.locations.chain(call[1]) if call else ()


def _with_body(function: IrFunction, body: str) -> _GlobalText:
    """A function with a body of ours, which knows its parameters as `%out`, `%a0`, `%a1`, ..."""
    names = [f"%a{index}" for index in range(len(function.parameters))]
    if function.returns_in_memory:
        names = ["%out", *names[:-1]]
    parameters = ", ".join(f"{kind} {name}" for kind, name in zip(function.parameter_types, names, strict=True))
    header = f"define internal {function.result} @{function.name}({parameters}) alwaysinline convergent nounwind"
    return _GlobalText(f"{header} {{\n", f"{body}\n}}")

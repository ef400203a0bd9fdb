"""The one table from a `cuda-device` stub's path to its body in LLVM IR.

A body names its parameters `%a0`, `%a1`, ... It uses an NVVM intrinsic where LLVM gains from
knowing what the call does, and inline PTX where the intrinsic's name changes between LLVM versions.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from oxide_lsp.compile.embedded.symbols import Name

DYNAMIC_SHARED = "dynamic_shared"
_REGISTER_CLASS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l", "ptr": "l", "float": "f", "double": "d"}


@dataclass(frozen=True, slots=True)
class Stub:
    name: Name
    result: str
    parameters: list[str]
    sizes: Mapping[Name, int]
    """The size of each type that shared arrays hold."""
    domain: int


Lowering = Callable[[Stub], str | None]


def _give(stub: Stub, call: str) -> str:
    if stub.result == "void":
        return f"call void {call}\nret void"
    return f"%r = call {stub.result} {call}\nret {stub.result} %r"


def _operands(stub: Stub, order: list[int] | None = None) -> str:
    return ", ".join(f"{stub.parameters[i]} %a{i}" for i in (range(len(stub.parameters)) if order is None else order))


def _nvvm(intrinsic: str) -> Lowering:
    return lambda stub: _give(stub, f"@llvm.nvvm.{intrinsic}({_operands(stub)})")


def _asm(stub: Stub, text: str, order: list[int] | None = None, pure: bool = False) -> str:
    """An inline PTX call. Its result, if any, is `$0`, and the operands follow."""
    order = list(range(len(stub.parameters))) if order is None else order
    classes = [f"={_REGISTER_CLASS[stub.result]}"] if stub.result != "void" else []
    classes += [_REGISTER_CLASS[stub.parameters[i]] for i in order] + ([] if pure else ["~{memory}"])
    call = f'asm {"" if pure else "sideeffect "}"{text}", "{",".join(classes)}"({_operands(stub, order)})'
    return f"{call} nounwind {'willreturn memory(none)' if pure else 'convergent'}"


def _ptx(text: str) -> Lowering:
    return lambda stub: _give(stub, _asm(stub, text))


def _shuffle(mode: str) -> Lowering:
    clamp = 0 if mode == "up" else 31

    def lower(stub: Stub) -> str:
        def half(kind: str, value: str) -> str:
            name = f"@llvm.nvvm.shfl.sync.{mode}.{'f32' if kind == 'float' else 'i32'}"
            return f"call {kind} {name}(i32 %a0, {kind} {value}, i32 %a2, i32 {clamp})"

        if stub.result in ("i32", "float"):
            return f"%r = {half(stub.result, '%a1')}\nret {stub.result} %r"
        return (
            f"%v = bitcast {stub.result} %a1 to <2 x i32>\n"
            "%low = extractelement <2 x i32> %v, i32 0\n%high = extractelement <2 x i32> %v, i32 1\n"
            f"%l = {half('i32', '%low')}\n%h = {half('i32', '%high')}\n"
            "%p = insertelement <2 x i32> %v, i32 %l, i32 0\n%q = insertelement <2 x i32> %p, i32 %h, i32 1\n"
            f"%r = bitcast <2 x i32> %q to {stub.result}\nret {stub.result} %r"
        )

    return lower


def _element(stub: Stub) -> str | None:
    size = stub.sizes.get(stub.name.type_argument())
    return None if size is None else f"%r = getelementptr inbounds [{size} x i8], ptr %a0, i64 %a1\nret ptr %r"


def _dynamic_shared(stub: Stub) -> str:
    base = f"ptr addrspacecast (ptr addrspace(3) @{DYNAMIC_SHARED} to ptr)"
    return f"%r = getelementptr i8, {base}, i64 {'%a0' if stub.parameters else 0}\nret ptr %r"


def _mbarrier(text: str) -> Lowering:
    """`$p` stands for the barrier's address in shared memory."""

    def lower(stub: Stub) -> str:
        address = "$0" if stub.result == "void" else "$1"
        body = f"{{ .reg .u64 bar; cvta.to.shared.u64 bar, {address}; {text.replace('$p', 'bar')} }}"
        return _give(stub, _asm(stub, body))

    return lower


_FIXED: dict[str, Lowering] = {
    **{
        f"thread::{ours}_{axis}": _nvvm(f"read.ptx.sreg.{theirs}.{axis}")
        for ours, theirs in {"threadIdx": "tid", "blockIdx": "ctaid", "blockDim": "ntid", "gridDim": "nctaid"}.items()
        for axis in "xyz"
    },
    **{f"thread::{name}": _ptx(f"mov.u32 $0, %{name};") for name in ("smid", "nsmid")},
    "thread::gridid": _ptx("mov.u64 $0, %gridid;"),
    "thread::sync_threads": _nvvm("barrier0"),
    "thread::__contract_domain": lambda stub: f"ret i8 {stub.domain}",
    "fence::threadfence_block": _nvvm("membar.cta"),
    "fence::threadfence": _nvvm("membar.gl"),
    "fence::threadfence_system": _nvvm("membar.sys"),
    **{f"grid::envreg{n}": _ptx(f"mov.u32 $0, %envreg{n};") for n in (1, 2)},
    "debug::clock": _nvvm("read.ptx.sreg.clock"),
    "debug::clock64": _nvvm("read.ptx.sreg.clock64"),
    "debug::globaltimer": _ptx("mov.u64 $0, %globaltimer;"),
    "debug::breakpoint": _ptx("brkpt;"),
    "debug::trap": lambda stub: "call void @llvm.trap()\nunreachable",
    "warp::lane_id": _nvvm("read.ptx.sreg.laneid"),
    **{f"warp::{name}": _ptx(f"mov.u32 $0, %{name};") for name in ("warpid", "nwarpid")},
    **{f"warp::lanemask_{to}": _nvvm(f"read.ptx.sreg.lanemask.{to}") for to in ("lt", "le", "eq", "ge", "gt")},
    "warp::active_mask": _ptx("activemask.b32 $0;"),
    "warp::sync_mask": _nvvm("bar.warp.sync"),
    **{f"warp::{vote}_sync": _nvvm(f"vote.{vote}.sync") for vote in ("all", "any", "ballot")},
    **{
        f"warp::match_{which}{width}_sync": _ptx(f"match.{which}.sync.{bits} $0, $2, $1;")
        for which in ("any", "all")
        for width, bits in (("", "b32"), ("_i64", "b64"))
    },
    **{
        f"warp::shuffle{way}{kind}_sync": _shuffle(mode)
        for way, mode in {"": "idx", "_xor": "bfly", "_up": "up", "_down": "down"}.items()
        for kind in ("", "_f32", "_u64", "_f64")
    },
    **{f"warp::redux_sync_{op}": _ptx(f"redux.sync.{op}.b32 $0, $2, $1;") for op in ("and", "or", "xor")},
    "warp::redux_sync_add": _ptx("redux.sync.add.s32 $0, $2, $1;"),
    **{
        f"warp::redux_sync_{op}_{ours}": _ptx(f"redux.sync.{op}.{theirs} $0, $2, $1;")
        for op in ("min", "max")
        for ours, theirs in (("u32", "u32"), ("i32", "s32"))
    },
    **dict.fromkeys(("shared::SharedArray::index", "shared::SharedArray::index_mut"), _element),
    **{
        f"shared::SharedArray::{name}": lambda stub: "ret ptr %a0"
        for name in ("as_ptr", "as_mut_ptr", "as_raw_mut_ptr")
    },
    **{f"shared::DynamicSharedArray::{name}": _dynamic_shared for name in ("get", "get_raw", "offset")},
    **{f"shared::{name}": _ptx(f"mov.u32 $0, %{name};") for name in ("dynamic_smem_size", "total_smem_size")},
    "shared::cvta_generic_to_shared_offset": _ptx("cvta.to.shared.u64 $0, $1;"),
    "barrier::mbarrier_init": _mbarrier("mbarrier.init.shared.b64 [$p], $1;"),
    "barrier::mbarrier_inval": _mbarrier("mbarrier.inval.shared.b64 [$p];"),
    "barrier::mbarrier_arrive": _mbarrier("mbarrier.arrive.shared.b64 $0, [$p];"),
    "barrier::mbarrier_test_wait": _mbarrier("mbarrier.test_wait.shared.b64 $0, [$p], $2;"),
    "barrier::mbarrier_try_wait": _mbarrier("mbarrier.try_wait.shared.b64 $0, [$p], $2;"),
}

_SCOPES = {"Block": "cta", "Device": "gpu", "System": "sys"}
_ATOMIC_TYPES = {"U32": "u32", "I32": "s32", "U64": "u64", "I64": "s64", "F32": "f32", "F64": "f64"}
# The semantics for Relaxed, Acquire, Release, AcqRel and SeqCst, of which the last also needs a fence.
_ORDERS = {
    "ld": ("relaxed", "acquire", "acquire", "acquire", "acquire"),
    "st": ("relaxed", "release", "release", "release", "release"),
    "atom": ("relaxed", "acquire", "release", "acq_rel", "acq_rel"),
}


def _atomic(stub: Stub, scope: str, kind: str, method: str) -> str | None:
    scope, kind = _SCOPES[scope], _ATOMIC_TYPES[kind]
    bits, summed = f"b{kind[1:]}", kind.replace("s", "u")
    negated = f"{{ .reg .{kind.replace('u', 's')} minus; neg.{kind.replace('u', 's')} minus, $2; "
    forms = {
        "load": ("ld", f"ld.#.{bits} $0, [$1];"),
        "store": ("st", f"st.#.{bits} [$0], $1;"),
        "swap": ("atom", f"atom.#.exch.{bits} $0, [$1], $2;"),
        "compare_exchange_raw": ("atom", f"atom.#.cas.{bits} $0, [$1], $2, $3;"),
        "fetch_add": ("atom", f"atom.#.add.{summed} $0, [$1], $2;"),
        "fetch_sub": ("atom", f"{negated}atom.#.add.{summed} $0, [$1], minus; }}"),
        **{f"fetch_{op}": ("atom", f"atom.#.{op}.{bits} $0, [$1], $2;") for op in ("and", "or", "xor")},
        **{f"fetch_{op}": ("atom", f"atom.#.{op}.{kind} $0, [$1], $2;") for op in ("min", "max")},
    }
    if method not in forms:
        return None
    (family, form), order = forms[method], stub.parameters.index("i8")
    cases = " ".join(f"i8 {number}, label %order{number}" for number in range(4))
    blocks = [f"switch i8 %a{order}, label %order4 [ {cases} ]"]
    for number, semantics in enumerate(_ORDERS[family]):
        text = f"fence.sc.{scope}; " * (number == 4) + form.replace("#", f"{semantics}.{scope}")
        blocks.append(
            f"order{number}:\n{_give(stub, _asm(stub, text, list(range(order)))).replace('%r', f'%r{number}')}"
        )
    return "\n".join(blocks)


def _float(stub: Stub, words: str) -> str:
    """`fma_rn_ftz_f32` is `fma.rn.ftz.f32`."""
    operands = ", ".join(f"${index}" for index in range(len(stub.parameters) + 1))
    return _give(stub, _asm(stub, f"{words.replace('_', '.').replace('.nan', '.NaN')} {operands};", pure=True))


_FAMILIES: list[tuple[re.Pattern[str], Callable[..., str | None]]] = [
    (re.compile(rf"atomic::({'|'.join(_SCOPES)})Atomic({'|'.join(_ATOMIC_TYPES)})::(\w+)"), _atomic),
    (re.compile(r"float::(\w+_f(?:32|64))"), _float),
    # What these markers tell a compiler, we read from the kernel's attributes.
    (re.compile(r"\w+::__(?:\w+_config|dynamic_shared_alignment)"), lambda stub: "ret void"),
]


def lower(stub: Stub) -> str | None:
    """The body of a stub, or None if the table has no row for it."""
    path = stub.name.path.removeprefix("cuda_device::")
    if path in _FIXED:
        return _FIXED[path](stub)
    return next((row(stub, *match.groups()) for pattern, row in _FAMILIES if (match := pattern.fullmatch(path))), None)

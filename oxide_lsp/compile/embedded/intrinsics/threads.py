"""Ids, barriers, warps, shared memory and debugging."""

from functools import partial

from oxide_lsp.compile.embedded.intrinsics.assembly import IrBuilder, assemble, forms, forwarding
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

DYNAMIC_SHARED = "dynamic_shared"
DECLARATIONS = {
    "vprintf": "declare i32 @vprintf(ptr, ptr)",
    "__assertfail": "declare void @__assertfail(ptr, ptr, i32, ptr, i64) convergent",
}
"""The functions that the driver supplies."""


def _intrinsics(rows: dict[str, str]) -> None:
    """Adds rows that call an NVVM intrinsic. `{}` in its name is a group of the row's pattern."""
    for pattern, intrinsic in rows.items():
        row(pattern)(partial(_intrinsic_call, intrinsic))


def _intrinsic_call(intrinsic: str, stub: Stub, *groups: str) -> str:
    return forwarding(stub, f"llvm.nvvm.{intrinsic.format(*groups)}")


_intrinsics(
    {
        "thread(?:Idx|_idx)_([xyz])": "read.ptx.sreg.tid.{}",
        "block(?:Idx|_idx)_([xyz])": "read.ptx.sreg.ctaid.{}",
        "block(?:Dim|_dim)_([xyz])": "read.ptx.sreg.ntid.{}",
        "grid(?:Dim|_dim)_([xyz])": "read.ptx.sreg.nctaid.{}",
        "lane_id": "read.ptx.sreg.laneid",
        "lanemask_(lt|le|eq|ge|gt)": "read.ptx.sreg.lanemask.{}",
        "(clock|clock64)": "read.ptx.sreg.{}",
        "sync_threads": "barrier0",
        "sync_mask": "bar.warp.sync",
        "(all|any|uni|ballot)_sync": "vote.{}.sync",
        "threadfence_block": "membar.cta",
        "threadfence": "membar.gl",
        "threadfence_system": "membar.sys",
    }
)
forms(
    {
        **{
            name: f"mov.u32 $r, %{name};"
            for name in "smid nsmid warpid nwarpid envreg1 envreg2 dynamic_smem_size total_smem_size".split()
        },
        "(gridid|globaltimer)": r"mov.u64 $r, %\1;",
        "breakpoint": "brkpt;",
        "sync_threads_count": "{ .reg .pred vote; setp.ne.u32 vote, $0, 0; bar.red.popc.u32 $r, 0, vote; }",
        "active_mask": "activemask.b32 $r;",
        "match_(any|all)_sync": r"match.\1.sync.b32 $r, $1, $0;",
        "match_(any|all)_i64_sync": r"match.\1.sync.b64 $r, $1, $0;",
        "redux_sync_(and|or|xor)": r"redux.sync.\1.b32 $r, $1, $0;",
        "redux_sync_add": "redux.sync.add.s32 $r, $1, $0;",
        "redux_sync_(min|max)_u32": r"redux.sync.\1.u32 $r, $1, $0;",
        "redux_sync_(min|max)_i32": r"redux.sync.\1.s32 $r, $1, $0;",
        "cvta_generic_to_shared_offset": "cvta.to.shared.u64 $r, $0;",
        "cvta_generic_to_cluster_shared_offset": "cvta.to.shared::cluster.u64 $r, $0;",
        "cvta_generic_to_shared_u32": "cvt.u32.u64 $r, $0:s;",
        "barrier_cta_(arrive|sync)(_aligned|)": r"barrier.\1\2 $0, $1;",
        "setmaxnreg_(inc|dec)": r"setmaxnreg.\1.sync.aligned.u32 $0:n;",
        "trigger_dependents": "griddepcontrol.launch_dependents;",
        "nanosleep": "nanosleep.u32 $0;",
    }
)


@row("shuffle(?:_(xor|up|down))?(?:_[uf]\\d\\d)?_sync")
def _shuffle(stub: Stub, direction: str) -> str:
    """The instruction moves 32 bits, so a 64-bit value takes two."""
    builder = IrBuilder()
    mode = {"": "idx", "xor": "bfly"}.get(direction, direction)
    word_count = 1 if stub.result in ("i32", "float") else 2
    clamp = 0 if mode == "up" else 31
    moved = [
        builder.value(f"call i32 @llvm.nvvm.shfl.sync.{mode}.i32(i32 %a0, i32 {word}, i32 %a2, i32 {clamp})")
        for word in builder.split(stub.result, "%a1", word_count, "i32")
    ]
    return builder.returning(stub.result, builder.joined(stub.result, "i32", moved))


@row("elect_sync")
def _elect(stub: Stub) -> str:
    builder = IrBuilder()
    lane, chosen = builder.assembly("elect.sync $0|$1, $2;", ["=r", "=b", "r"], ["i32", "i1"], ["i32 %a0"], pure=False)
    pair = builder.value(f"insertvalue {stub.result} poison, i32 {lane}, 0")
    pair = builder.value(f"insertvalue {stub.result} {pair}, i1 {chosen}, 1")
    return builder.returning(stub.result, pair)


@row("SharedArray::index(?:_mut)?")
def _element(stub: Stub) -> str:
    size = stub.sizes[stub.name.type_argument()]
    return f"%r = getelementptr inbounds [{size} x i8], ptr %a0, i64 %a1\nret ptr %r"


@row("SharedArray::as_(?:mut_|raw_mut_)?ptr")
def _first_element(stub: Stub) -> str:
    return "ret ptr %a0"


@row("DynamicSharedArray::(get|get_raw|offset)")
def _dynamic_shared(stub: Stub, method: str) -> str:
    base = f"ptr addrspacecast (ptr addrspace(3) @{DYNAMIC_SHARED} to ptr)"
    return f"%r = getelementptr i8, {base}, i64 {'%a0' if method == 'offset' else 0}\nret ptr %r"


@row("wait")
def _wait_for_earlier_grids(stub: Stub) -> str | None:
    """The name alone is too plain to tell."""
    return assemble(stub, "griddepcontrol.wait;") if stub.name.path.endswith("dependency::wait") else None


@row("trap")
def _trap(stub: Stub) -> str:
    return "call void @llvm.trap()\nunreachable"


@row("prof_trigger|pmevent")
def _event(stub: Stub) -> str:
    return assemble(stub, "pmevent $0:n;" if stub.parameters else f"pmevent {stub.name.arguments[0]};")


@row("gpu_(vprintf|assertfail)")
def _driver_function(stub: Stub, name: str) -> str:
    return forwarding(stub, name if name in DECLARATIONS else f"__{name}")


@row("contract_domain")
def _domain(stub: Stub) -> str:
    return f"ret i8 {stub.domain}"


@row("\\w+_config|dynamic_shared_alignment")
@row("unroll_factor_config", constants=True)
def _marker(stub: Stub) -> str | None:
    """The macros' markers do nothing. Lowering reads what they say from their names and constants."""
    return "ret void" if stub.result == "void" else None

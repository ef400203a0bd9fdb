"""Tensor cores: `mma`, `wgmma` and `tcgen05`, and the moves that feed them."""

import re

from oxide_lsp.compile.embedded.intrinsics.assembly import arguments, assemble, dotted, forms
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_PACKED = "(?:_b8x16)?(_b[46]x16_p\\d\\d)"
_KINDS = ("f16", "tf32", "f8f6f4", "i8")
_COLLECTOR_USES = ("discard", "lastuse", "fill", "use")

forms(
    {
        "movmatrix_trans_b16": "movmatrix.sync.aligned.m8n8.trans.b16 $r, $0;",
        "wgmma_fence": "wgmma.fence.sync.aligned;",
        "wgmma_commit_group": "wgmma.commit_group.sync.aligned;",
        "tcgen05_fence_(before|after)_thread_sync": r"tcgen05.fence::\1_thread_sync;",
        "tcgen05_load_wait": "tcgen05.wait::ld.sync.aligned;",
        "tcgen05_store_wait": "tcgen05.wait::st.sync.aligned;",
        # The address in units of 16 bytes, both strides 8 such units, and the 32-byte swizzle.
        "make_smem_desc": (
            f"{{ .reg .u64 start; bfe.u64 start, $0:s, 4, 14; or.b64 $r, start, {3 << 62 | 8 << 32 | 8 << 16:#x}; }}"
        ),
    }
)
for _suffix, _group in (("", "cta_group::1"), ("_cg2", "cta_group::2")):
    _commit = f"tcgen05.commit.{_group}.mbarrier::arrive::one"
    forms(
        {
            f"tcgen05_alloc{_suffix}": f"tcgen05.alloc.{_group}.sync.aligned.shared::cta.b32 [$0:s], $1;",
            f"tcgen05_dealloc{_suffix}": f"tcgen05.dealloc.{_group}.sync.aligned.b32 $0, $1;",
            f"tcgen05_relinquish_alloc_permit{_suffix}": f"tcgen05.relinquish_alloc_permit.{_group}.sync.aligned;",
            f"tcgen05_commit{_suffix}": f"{_commit}.b64 [$0];",
            f"tcgen05_commit_shared_cluster{_suffix}": f"{_commit}.shared::cluster.b64 [$0:s];",
            f"tcgen05_commit_multicast{_suffix}": f"{_commit}.shared::cluster.multicast::cluster.b64 [$0:s], $1;",
            f"tcgen05_shift_down{_suffix}": f"tcgen05.shift.{_group}.down [$0];",
            f"tcgen05_cp_smem_to_tmem{_suffix}": f"tcgen05.cp.{_group}.128x256b [$0], $1;",
            f"tcgen05_mma_f16{_suffix}": f"tcgen05.mma.{_group}.kind::f16 [$0], $1, $2, $3, $4;",
        }
    )


def _packed_element(packed: str) -> str:
    return f"b8x16.{packed[1:]}"


@row(f"ldmatrix(?:_m(8|16)n(8|16))?_x([124])(_trans)?(?:{_PACKED}|_(b8|b16))?")
def _load_matrix(stub: Stub, rows: str, columns: str, count: str, transposed: str, packed: str, plain: str) -> str:
    shape = f"m{rows or 8}n{columns or 8}.x{count}{dotted(transposed)}"
    element = _packed_element(packed) if packed else plain or "b16"
    registers = int(count) * int(rows or 8) // 8
    return assemble(stub, f"ldmatrix.sync.aligned.{shape}.shared.{element} $r:{registers}r, [$0:s];")


@row("stmatrix_m8n8_x([124])(_trans)?(?:_b16)?")
def _store_matrix(stub: Stub, count: str, transposed: str) -> str:
    opcode = f"stmatrix.sync.aligned.m8n8.x{count}{dotted(transposed)}.shared.b16"
    return assemble(stub, f"{opcode} [$0:s], {{{arguments(1, 1 + int(count))}}};")


def _fragment(source: str, elements: int, element_type: str) -> str:
    """The placeholder for one thread's share of a matrix that a warp holds. Floats of under 8 bits are padded."""
    element_bits = 8 if element_type[0] == "e" else int(re.sub(r"\D", "", element_type))
    bits = elements * element_bits // 32
    return f"${source}:{bits // 64}l" if element_type == "f64" else f"${source}:{bits // 32}r"


@row("mma(_sp)?(_ordered_metadata)?_m(\\d+)n(\\d+)k(\\d+)(_fp8|_kind_f8f6f4)?_(\\w+?)(_satfinite)?(_(?:and|xor)_popc)?")
def _multiply(stub: Stub, sparse: str, ordered: str, *rest: str) -> str:
    """The types in a name are those of the sum, of A and of B. The last one stands for any that are left out."""
    m, n, k = map(int, rest[:3])
    family, written_types, saturated, counted = rest[3:]
    types = written_types.split("_")
    sum_type, a_type, b_type = [*types, types[-1], types[-1]][:3]

    opcode = "mma.sp" if sparse else "mma"
    if ordered:
        opcode += "::ordered_metadata"
    opcode += f".sync.aligned.m{m}n{n}k{k}.row.col"
    if a_type[0] == "e" and family != "_fp8":
        opcode += ".kind::f8f6f4"
    opcode += f"{dotted(saturated)}.{sum_type}.{a_type}.{b_type}.{sum_type}{dotted(counted)}"

    a_elements = m * k // 2 if sparse else m * k
    operands = [
        _fragment("r", m * n, sum_type),
        _fragment("1", a_elements, a_type),
        _fragment("2", k * n, b_type),
        _fragment("0", m * n, sum_type),
    ]
    if sparse:
        operands += ["$3", "$4:n"]
    return assemble(stub, f"{opcode} {', '.join(operands)};")


@row("wgmma_wait_group")
def _wait_group(stub: Stub) -> str:
    pending = "$0:n" if stub.parameters else stub.name.arguments[0]
    return assemble(stub, f"wgmma.wait_group.sync.aligned {pending};")


@row("wgmma_mma_m64n(\\d+)k(\\d+)_f32_(b?f16|tf32)")
def _group_multiply(stub: Stub, n: str, k: str, kind: str) -> str:
    opcode = f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.f32.{kind}.{kind}"
    operands = f"$0:{int(n) // 2}x, $1, $2, 1, 1, 1"
    if kind != "tf32":  # only 16-bit types can be transposed
        operands += ", 0, 0"
    return assemble(stub, f"{opcode} {operands};")


@row(f"tcgen05_cp_(\\d+x\\d+b)(_warpx4)?(?:_warpx2_(\\d\\d_\\d\\d))?(?:{_PACKED})?(_cg2)?")
def _copy(stub: Stub, shape: str, to_four: str, to_pairs: str, packed: str, paired: str) -> str:
    opcode = f"tcgen05.cp.cta_group::{2 if paired else 1}.{shape}{dotted(to_four)}"
    if to_pairs:
        opcode += f".warpx2::{to_pairs}"
    if packed:
        opcode += f".{_packed_element(packed)}"
    return assemble(stub, f"{opcode} [$0], $1;")


@row("tcgen05_(ld|st)_(\\d+)x(\\d+)b(x2)?(?:_x(\\d+))?_(raw|pure|pack16|unpack16)")
def _move(stub: Stub, direction: str, lanes: str, bits: str, split: str, count: str, packing: str) -> str:
    """Between registers and tensor memory. A split shape takes the offset of its second half as an argument."""
    halves = 2 if split else 1
    registers = int(lanes) * int(bits) * halves * int(count or 1) // (32 * 32)
    opcode = f"tcgen05.{direction}.sync.aligned.{lanes}x{bits}b{split}.x{count or 1}"
    if packing.endswith("16"):
        opcode += f".{packing.removesuffix('16')}::16b"
    address = "[$0], $1:n" if split else "[$0]"
    if direction == "ld":
        return assemble(stub, f"{opcode}.b32 $r:{registers}r, {address};")
    values = "$2" if split else "$1"
    return assemble(stub, f"{opcode}.b32 {address}, {values}:{registers}r;")


@row("tcgen05_mma_ws_(b?f16|tf32|e\\dm\\d)")
def _weight_stationary(stub: Stub, element: str) -> str:
    kind = "f8f6f4.collector::b0::discard" if element[0] == "e" else element.removeprefix("b")
    return assemble(stub, f"tcgen05.mma.ws.cta_group::1.kind::{kind} [$0], [$1], $3, $4, $5;")


@row("tcgen05_mma(_ws)?(_sp)?_(shared|tensor)(_ashift)?(_zero_col_mask)?", constants=True)
def _selected(stub: Stub, stationary: str, sparse: str, a_memory: str, shifted: str, masked: str) -> str | None:
    """The last three arguments choose the instruction."""
    kind, selector, use = stub.constants[-3:]
    if not (isinstance(kind, int) and isinstance(selector, int) and isinstance(use, int)):
        return None
    group = 1 if stationary else selector
    collector = f"b{selector}" if stationary else "a"
    opcode = f"tcgen05.mma{dotted(stationary + sparse)}.cta_group::{group}.kind::{_KINDS[kind]}"
    opcode += f".collector::{collector}::{_COLLECTOR_USES[use]}{dotted(shifted)}"
    operands = ["[$0]", "[$1]" if a_memory == "tensor" else "$1", "$2"]
    if sparse:
        operands.append("[$5]")
    operands += ["$3", "$4"]
    if masked:
        operands.append("$6" if sparse else "$5")
    return assemble(stub, f"{opcode} {', '.join(operands)};")

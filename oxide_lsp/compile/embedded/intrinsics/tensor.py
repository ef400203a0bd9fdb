"""Tensor cores: `mma`, `wgmma` and `tcgen05`, and the moves that feed them."""

import re

from oxide_lsp.compile.embedded.intrinsics.assembly import arguments, assemble, forms
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_PACKED = "(?:_b8x16)?(_b[46]x16_p\\d\\d)"
_KINDS = ("f16", "tf32", "f8f6f4", "i8")
_USES = ("discard", "lastuse", "fill", "use")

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


def _element(packed: str, plain: str) -> str:
    return f"b8x16.{packed[1:]}" if packed else plain


@row(f"ldmatrix(?:_m(8|16)n(8|16))?_x([124])(_trans)?(?:{_PACKED}|_(b8|b16))?")
def _load_matrix(stub: Stub, rows: str, columns: str, count: str, transposed: str, packed: str, plain: str) -> str:
    shape = f"m{rows or 8}n{columns or 8}.x{count}{transposed.replace('_', '.')}"
    registers = int(count) * int(rows or 8) // 8
    return assemble(
        stub, f"ldmatrix.sync.aligned.{shape}.shared.{_element(packed, plain or 'b16')} $r:{registers}r, [$0:s];"
    )


@row("stmatrix_m8n8_x([124])(_trans)?(?:_b16)?")
def _store_matrix(stub: Stub, count: str, transposed: str) -> str:
    opcode = f"stmatrix.sync.aligned.m8n8.x{count}{transposed.replace('_', '.')}.shared.b16"
    return assemble(stub, f"{opcode} [$0:s], {{{arguments(1, 1 + int(count))}}};")


def _bits(kind: str) -> int:
    """What an element takes in a fragment. The floats of under 8 bits are padded."""
    return 8 if kind[0] == "e" else int(re.sub(r"\D", "", kind))


@row("mma(_sp)?(_ordered_metadata)?_m(\\d+)n(\\d+)k(\\d+)(_fp8|_kind_f8f6f4)?_(\\w+?)(_satfinite)?(_(?:and|xor)_popc)?")
def _multiply(stub: Stub, sparse: str, ordered: str, *rest: str) -> str:
    """The types in a name are those of the sum, of A and of B, where B's or both may be left out."""
    m, n, k = map(int, rest[:3])
    family, written, saturated, counted = rest[3:]
    total, a, b = (*written.split("_"), *written.split("_")[-1:] * 2)[:3]

    def fragment(index: str, elements: int, kind: str) -> str:
        bits = elements * _bits(kind) // 32  # a warp holds the matrix
        return f"${index}:{bits // 64}l" if kind == "f64" else f"${index}:{bits // 32}r"

    opcode = "mma" + ".sp" * bool(sparse) + "::ordered_metadata" * bool(ordered) + f".sync.aligned.m{m}n{n}k{k}.row.col"
    opcode += ".kind::f8f6f4" * (a[0] == "e" and family != "_fp8") + saturated.replace("_", ".")
    opcode += f".{total}.{a}.{b}.{total}{counted.replace('_', '.')}"
    shapes = [("r", m * n, total), ("1", m * k // (2 if sparse else 1), a), ("2", k * n, b), ("0", m * n, total)]
    return assemble(stub, f"{opcode} {', '.join(fragment(*shape) for shape in shapes)}{', $3, $4:n' * bool(sparse)};")


@row("wgmma_wait_group")
def _wait_group(stub: Stub) -> str:
    return assemble(stub, f"wgmma.wait_group.sync.aligned {'$0:n' if stub.parameters else stub.name.arguments[0]};")


@row("wgmma_mma_m64n(\\d+)k(\\d+)_f32_(b?f16|tf32)")
def _group_multiply(stub: Stub, n: str, k: str, kind: str) -> str:
    opcode = f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.f32.{kind}.{kind}"
    return assemble(stub, f"{opcode} $0:{int(n) // 2}x, $1, $2, 1, 1, 1{', 0, 0' * (kind != 'tf32')};")


@row(f"tcgen05_cp_(\\d+x\\d+b)(_warpx4)?(?:_warpx2_(\\d\\d_\\d\\d))?(?:{_PACKED})?(_cg2)?")
def _copy(stub: Stub, shape: str, to_four: str, to_pairs: str, packed: str, paired: str) -> str:
    words = [
        f"cta_group::{2 if paired else 1}",
        shape,
        to_four[1:],
        to_pairs and f"warpx2::{to_pairs}",
        _element(packed, ""),
    ]
    return assemble(stub, f"tcgen05.cp.{'.'.join(filter(None, words))} [$0], $1;")


@row("tcgen05_(ld|st)_(\\d+)x(\\d+)b(x2)?(?:_x(\\d+))?_(raw|pure|pack16|unpack16)")
def _move(stub: Stub, way: str, lanes: str, bits: str, split: str, count: str, packing: str) -> str:
    registers = int(lanes) * int(bits) * (2 if split else 1) * int(count or 1) // (32 * 32)
    packed = f".{packing[:-2]}::16b" if packing.endswith("16") else ""
    opcode = f"tcgen05.{way}.sync.aligned.{lanes}x{bits}b{split}.x{count or 1}{packed}.b32"
    place = "[$0], $1:n" if split else "[$0]"
    operands = f"$r:{registers}r, {place}" if way == "ld" else f"{place}, ${2 if split else 1}:{registers}r"
    return assemble(stub, f"{opcode} {operands};")


@row("tcgen05_mma_ws_(b?f16|tf32|e\\dm\\d)")
def _stationary(stub: Stub, element: str) -> str:
    kind = "f8f6f4.collector::b0::discard" if element[0] == "e" else element.removeprefix("b")
    return assemble(stub, f"tcgen05.mma.ws.cta_group::1.kind::{kind} [$0], [$1], $3, $4, $5;")


@row("tcgen05_mma(_ws)?(_sp)?_(shared|tensor)(_ashift)?(_zero_col_mask)?", constants=True)
def _selected(stub: Stub, stationary: str, sparse: str, where: str, shifted: str, masked: str) -> str | None:
    """The last three arguments choose the instruction."""
    kind, which, use = stub.constants[-3:]
    if not (isinstance(kind, int) and isinstance(which, int) and isinstance(use, int)):
        return None
    group, collector = (1, f"b{which}") if stationary else (which, "a")
    opcode = f"tcgen05.mma{stationary}{sparse}".replace("_", ".") + f".cta_group::{group}.kind::{_KINDS[kind]}"
    opcode += f".collector::{collector}::{_USES[use]}{shifted.replace('_', '.')}"
    operands = ["[$0]", "[$1]" if where == "tensor" else "$1", "$2", sparse and "[$5]", "$3, $4"]
    return assemble(stub, f"{opcode} {', '.join(filter(None, [*operands, masked and f'${6 if sparse else 5}']))};")

"""mbarriers, asynchronous copies, TMA and clusters."""

from oxide_lsp.compile.embedded.intrinsics.assembly import arguments, assemble, forms
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_CLUSTER_IDS = {
    "cluster_ctaid|cluster_block_idx_": "cluster_ctaid",
    "cluster_nctaid|cluster_dim_": "cluster_nctaid",
    "cluster_idx_?": "clusterid",
    "cluster_grid_dim_?": "nclusterid",
}
_COMPLETION = "mbarrier::complete_tx::bytes"
_RESPONSE = "{ .reg .b128 response; mov.b128 response, {$0, $1}; "
_CANCEL = f"clusterlaunchcontrol.try_cancel.async.shared::cta.{_COMPLETION}"

forms(
    {
        **{
            f"(?:{ours})[{axis}{axis.upper()}]": f"mov.u32 $r, %{theirs}.{axis};"
            for ours, theirs in _CLUSTER_IDS.items()
            for axis in "xyz"
        },
        "cluster_block_rank": "mov.u32 $r, %cluster_ctarank;",
        "cluster_block_count": "mov.u32 $r, %cluster_nctarank;",
        "cluster_idx": (
            "{ .reg .u32 id, size, next; mov.u32 id, %clusterid.z; mov.u32 size, %nclusterid.y; "
            "mov.u32 next, %clusterid.y; mad.lo.u32 id, id, size, next; mov.u32 size, %nclusterid.x; "
            "mov.u32 next, %clusterid.x; mad.lo.u32 $r, id, size, next; }"
        ),
        "num_clusters": (
            "{ .reg .u32 x, y, z; mov.u32 x, %nclusterid.x; mov.u32 y, %nclusterid.y; mov.u32 z, %nclusterid.z; "
            "mul.lo.u32 x, x, y; mul.lo.u32 $r, x, z; }"
        ),
        "map_shared_rank(?:_mut)?": "mapa.u64 $r, $0, $1;",
    },
    pure=True,
)
forms(
    {
        "cluster_sync": "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;",
        "(barrier_cluster_(?:arrive|wait)(?:_relaxed)?(?:_aligned)?)": r"\1;",
        "dsmem_read_u32": (
            "{ .reg .u64 there; mapa.shared::cluster.u64 there, $0:s, $1; ld.shared::cluster.u32 $r, [there]; }"
        ),
        "mbarrier_init": "mbarrier.init.shared.b64 [$0:s], $1;",
        "mbarrier_inval": "mbarrier.inval.shared.b64 [$0:s];",
        "mbarrier_arrive": "mbarrier.arrive.shared.b64 $r, [$0:s];",
        "mbarrier_arrive_expect_tx": "mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 $r, [$0:s], $2;",
        "mbarrier_arrive_expect_tx_cluster": (
            "mbarrier.arrive.expect_tx.relaxed.cluster.shared::cta.b64 $r, [$0:s], $2;"
        ),
        # The low half of a generic address in shared memory is its offset there, so either kind may be given.
        "mbarrier_arrive_cluster": (
            "{ .reg .u32 there; cvt.u32.u64 there, $0; "
            "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [there]; }"
        ),
        "mbarrier_arrive_cluster_relaxed": (
            "{ .reg .u32 there; cvt.u32.u64 there, $0; "
            "mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [there]; }"
        ),
        "mbarrier_(test|try)_wait": r"mbarrier.\1_wait.shared.b64 $r, [$0:s], $1;",
        "mbarrier_(test|try)_wait_parity": r"mbarrier.\1_wait.parity.shared::cta.b64 $r, [$0:s], $1;",
        "mbarrier_try_wait_parity_cluster": "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 $r, [$0:s], $1;",
        "mbarrier_try_wait_parity_cluster_relaxed": (
            "mbarrier.try_wait.parity.relaxed.cluster.shared::cta.b64 $r, [$0:s], $1;"
        ),
        "fence_acquire_shared_cluster_cluster": "fence.acquire.sync_restrict::shared::cluster.cluster;",
        "fence_mbarrier_init_release_cluster": "fence.mbarrier_init.release.cluster;",
        "fence_proxy_async_shared_(cta|cluster)": r"fence.proxy.async.shared::\1;",
        "fence_proxy_async_generic_(acquire|release)_shared_(cta|cluster)_cluster": (
            r"fence.proxy.async::generic.\1.sync_restrict::shared::\2.cluster;"
        ),
        "cp_async_(c[ag])_(\\d+)": r"cp.async.\1.shared.global [$0:s], [$1:g], \2;",
        "cp_async_(c[ag])_zfill_(\\d+)": r"cp.async.\1.shared.global [$0:s], [$1:g], \2, $2;",
        "cp_async(_bulk|)_commit_group": r"cp.async\1.commit_group;",
        "cp_async(_bulk|)_wait_group(_read|)": r"cp.async\1.wait_group\2 $0:n;",
        "cp_async_wait_all": "cp.async.wait_all;",
        "cp_async_mbarrier_arrive(_noinc|)": r"cp.async.mbarrier.arrive\1.b64 [$0];",
        "cp_async_mbarrier_arrive(_noinc|)_shared": r"cp.async.mbarrier.arrive\1.shared.b64 [$0:s];",
        "clc_try_cancel": f"{_CANCEL}.b128 [$0:s], [$1:s];",
        "clc_try_cancel_multicast": f"{_CANCEL}.multicast::cluster::all.b128 [$0:s], [$1:s];",
        "clc_query_is_canceled": (
            f"{_RESPONSE}.reg .pred taken; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 taken, response; "
            "selp.u32 $r, 1, 0, taken; }"
        ),
        "clc_query_get_first_ctaid_([xyz])": (
            rf"{_RESPONSE}clusterlaunchcontrol.query_cancel.get_first_ctaid::\1.b32.b128 $r, response; }}"
        ),
    }
)


@row("cp_async_bulk_prefetch_tensor_([1-5])d_l2(_cache_hint)?")
def _tensor_prefetch(stub: Stub, rank: str, hinted: str) -> str:
    """The arguments are the tensor map, the coordinates, and then the cache policy."""
    policy = 1 + int(rank)
    opcode = f"cp.async.bulk.prefetch.tensor.{rank}d.L2.global.tile"
    tile = f"[$0, {{{arguments(1, policy)}}}]"
    if hinted:
        return assemble(stub, f"{opcode}.L2::cache_hint {tile}, ${policy};")
    return assemble(stub, f"{opcode} {tile};")


@row("cp_async_bulk_tensor_([1-5])d_(g2s|g2s_cta|s2g)(_multicast)?(_cg2)?")
def _tensor_copy(stub: Stub, rank: str, way: str, multicast: str, paired: str) -> str:
    """The arguments are the shared memory, the tensor map, the coordinates, and then the barrier and the mask."""
    barrier = 2 + int(rank)
    opcode = f"cp.async.bulk.tensor.{rank}d"
    tile = f"[$1, {{{arguments(2, barrier)}}}]"
    if way == "s2g":
        return assemble(stub, f"{opcode}.global.shared::cta.tile.bulk_group {tile}, [$0:s];")
    destination = "cta" if way == "g2s_cta" else "cluster"
    opcode += f".shared::{destination}.global.tile.{_COMPLETION}"
    operands = f"[$0:s], {tile}, [${barrier}:s]"
    if multicast:
        opcode += ".multicast::cluster"
        operands += f", ${barrier + 1}"
    if paired:
        opcode += ".cta_group::2"
    return assemble(stub, f"{opcode} {operands};")

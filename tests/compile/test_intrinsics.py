"""The intrinsic families, through stubs with cuda-device's names and signatures. ptxas is the judge."""

import re
import textwrap

import pytest

from oxide_lsp.compile import nvidia

F4, U2, U4 = "[f32; 4]", "[u32; 2]", "[u32; 4]"
# The stub, its arguments where they are not all parameters of the kernel, its PTX, and the least architecture.
STUBS = [
    ("fma_ftz_relu_f16x2(u32, u32, u32) -> u32", "", "fma.rn.ftz.relu.f16x2", "sm_80"),
    ("max_nan_xorsign_abs_bf16(u16, u16) -> u16", "", "max.NaN.xorsign.abs.bf16", "sm_89"),
    ("cvt_rn_satfinite_e4m3x2_f32(f32, f32) -> u16", "", "cvt.rn.satfinite.e4m3x2.f32", "sm_89"),
    ("dp2a_s32(u32, u32, i32) -> i32", "", "dp2a.lo.s32.s32", "sm_80"),
    ("fma_ftz_f32x2(u64, u64, u64) -> u64", "", "fma.rn.ftz.f32x2", "sm_100a"),
    ("max_relu_s16x2(u32, u32) -> u32", "", "max.relu.s16x2", "sm_90"),
    ("min_relu_s32(i32, i32) -> i32", "", "min.relu.s32", "sm_90"),
    ("barrier_cta_sync_aligned(u32, u32)", "", "barrier.sync.aligned", "sm_80"),
    ("barrier_cta_arrive(u32, u32)", "", "barrier.arrive", "sm_80"),
    ("__setmaxnreg_dec(u32)", "40", "setmaxnreg.dec.sync.aligned.u32 40", "sm_90a"),
    ("trigger_dependents()", "", "griddepcontrol.launch_dependents", "sm_90"),
    ("cvta_generic_to_shared_u32(*const u8) -> u32", "", "cvta.to.shared", "sm_80"),
    ("cvta_generic_to_cluster_shared_offset(*const u8) -> u64", "", "cvta.to.shared::cluster", "sm_90"),
    ("mbarrier_arrive_cluster_relaxed(u64)", "", "mbarrier.arrive.relaxed.cluster", "sm_90"),
    ("mbarrier_try_wait_parity_cluster_relaxed(*const u64, u32) -> bool", "", "parity.relaxed.cluster", "sm_90"),
    ("fence_acquire_shared_cluster_cluster()", "", "fence.acquire.sync_restrict", "sm_90"),
    ("cp_async_bulk_prefetch_tensor_2d_l2_cache_hint(*const u8, i32, i32, u64)", "", "tile.L2::cache_hint", "sm_90"),
    ("prmt_rc8(u32, u32) -> u32", "", "prmt.b32.rc8", "sm_80"),
    ("elect_sync(u32) -> (u32, bool)", "", "elect.sync", "sm_90"),
    ("atom_add_bf16x2(*mut u32, u32) -> u32", "", "atom.global.add.noftz.bf16x2", "sm_90"),
    ("cp_async_cg_zfill_16(*mut u32, *const u8, u32)", "", "cp.async.cg.shared.global", "sm_80"),
    ("barrier_cluster_arrive_relaxed_aligned()", "", "barrier.cluster.arrive.relaxed.aligned", "sm_90"),
    ("fence_proxy_async_generic_release_shared_cta_cluster()", "", ".version 8.6", "sm_90"),
    ("clc_query_is_canceled(u64, u64) -> u32", "", "query_cancel.is_canceled", "sm_100a"),
    (
        "cp_async_bulk_tensor_2d_g2s_multicast(*mut u8, *const u8, i32, i32, *mut u64, u16)",
        "",
        "complete_tx::bytes.multicast::cluster",
        "sm_90",
    ),
    ("cp_async_bulk_tensor_1d_g2s_cta(*mut u8, *const u8, i32, *mut u64)", "", "1d.shared::cta.global", "sm_90"),
    (f"ldmatrix_x4_trans(*const u32) -> {U4}", "", "m8n8.x4.trans.shared.b16", "sm_80"),
    ("stmatrix_m8n8_x2(*mut u8, u32, u32)", "", "stmatrix.sync.aligned.m8n8.x2.shared.b16", "sm_90"),
    (f"mma_m16n8k16_f32_bf16({F4}, {U4}, {U2}) -> {F4}", "", "row.col.f32.bf16.bf16.f32", "sm_80"),
    ("mma_m8n8k4_f64([f64; 2], f64, f64) -> [f64; 2]", "", "row.col.f64.f64.f64.f64", "sm_80"),
    (f"mma_m16n8k128_s32_b1_xor_popc({U4}, {U2}, u32) -> {U4}", "", "s32.b1.b1.s32.xor.popc", "sm_80"),
    (f"mma_m16n8k32_f16_e2m1_e3m2({U2}, {U4}, {U2}) -> {U2}", "", "kind::f8f6f4.f16.e2m1.e3m2.f16", "sm_120a"),
    (
        f"mma_sp_ordered_metadata_m16n8k32_s32_u8_s8_satfinite({U4}, {U2}, {U2}, u32, u32) -> {U4}",
        "a0, a1, a2, a3, 1",
        "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.satfinite.s32.u8.s8.s32",
        "sm_80",
    ),
    ("wgmma_mma_m64n64k16_f32_f16(&mut [f32; 32], u64, u64)", "", "m64n64k16.f32.f16.f16", "sm_90a"),
    ("tcgen05_ld_16x256b_x2_pack16(u32) -> [u32; 8]", "", "16x256b.x2.pack::16b.b32", "sm_100a"),
    (f"__tcgen05_st_16x32bx2_x2_raw(u32, i64, {U2})", "a0, 16, a2", "16x32bx2.x2.b32", "sm_100a"),
    ("tcgen05_cp_64x128b_warpx2_02_13_b6x16_p32_cg2(u32, u64)", "", "warpx2::02_13.b8x16.b6x16_p32", "sm_100a"),
    (
        "__tcgen05_mma_ws_sp_tensor(u32, u32, u64, u32, bool, u32, u32, u32, u32)",
        "a0, a1, a2, a3, a4, a5, 1, 2, 3",
        "tcgen05.mma.ws.sp.cta_group::1.kind::tf32.collector::b2::use",
        "sm_100a",
    ),
]  # fmt: skip
ASM = """
    #[inline(never)]
    pub unsafe fn __ptx_asm_out_3<T, const A: usize, const B: usize, const C: usize, X, Y, Z>(
        template: &'static [u8; A], constraints: &'static [u8; B], options: &'static [u8; C], x: X, y: Y, z: Z
    ) -> T { unreachable!() }
"""


async def test_each_family_assembles_for_its_least_architecture(compile_, own_library):
    stubs, kernels = [], ["use cuda_device::*;"]
    for number, (stub, arguments, _, _) in enumerate(STUBS):
        name, listed, result = re.fullmatch(r"(\w+)\((.*?)\)(?: -> (.*))?", stub).groups("()")
        parameters = ", ".join(f"a{i}: {kind}" for i, kind in enumerate(filter(None, listed.split(", "))))
        stubs.append(f"#[inline(never)] pub unsafe fn {name}({parameters}) -> {result} {{ unreachable!() }}")
        call = f"{name}({arguments or ', '.join(re.findall(r'a[0-9](?=:)', parameters))})"
        kernels.append(f"#[kernel] pub unsafe fn k{number}(to: *mut {result}, {parameters}) {{ *to = {call}; }}")
    result = await compile_("\n".join(kernels), own_library("\n".join(stubs)), root="app/src/main.rs")
    assert not result.failures and {code for code, _ in result.errors} == {"unsupported-on-target"}
    for number, (stub, _, instruction, arch) in enumerate(STUBS):
        entry = result.entries[f"k{number}"]
        assert instruction in entry.ptx and entry.arch == arch and entry.resources, stub


async def test_inline_ptx_with_text_tied_operands_and_mixed_results(compile_, own_library):
    source = r"""
        #[cuda_device::kernel]
        pub unsafe fn k(short: *mut u16, long: *mut u64, word: *mut u32, x: u32, y: u64) {
            let (a, b, c): (u16, u64, u32) = cuda_device::__ptx_asm_out_3(
                b"mov.b16 $0, 11; mad$3.u32 $1, $4, 22, $1; // \"@x\" $$\n mov.u32 $2, %laneid;",
                b"=h,=l,=r,C,r,1", b"register_only", b".wide\0", x, y,
            );
            (*short, *long, *word) = (a, b, c);
        }
    """
    ptx = (await compile_(textwrap.dedent(source), own_library(ASM), root="app/src/main.rs")).only.ptx
    for made, width in ((r"mov.b16 (\S+), 11", 16), (r"mad.wide.u32 (\S+), \S+ 22", 64), (r"mov.u32 (\S+), %lane", 32)):
        assert re.search(rf"st.global.\w{width}\s+\S+ {re.search(made, ptx)[1]};", ptx)


async def test_constant_memory_printing_and_unchecked_indexing(compile_):
    result = await compile_(
        """
        use cuda_device::*;
        #[constant] static WEIGHTS: ConstantMemory<[f32; 4]> = ConstantMemory::UNINIT;
        #[kernel] pub unsafe fn weigh(to: *mut f32, i: usize) { *to = WEIGHTS.get_ref()[i % 4]; }
        #[kernel] pub fn talk(x: f32) { gpu_printf!("{{{:5}%: {:.2f}\\n", thread::threadIdx_x(), x); }
        #[kernel] pub fn typed(x: f32, at: *const u8) { gpu_printf!("{} {:x} {} {}", x, 255, at, u64::MAX); }
        #[kernel] pub unsafe fn checked(to: *mut u32, x: &[u32]) { *to = x[7]; }
        #[kernel(unchecked_indexing)] pub unsafe fn unchecked(to: *mut u32, x: &[u32]) { *to = x[7]; }
        """
    )
    ptx = {name: entry.ptx for name, entry in result.entries.items()}
    assert not (result.errors or result.failures) and "ld.const" in ptx["weigh"]
    assert ", ".join(map(str, b"{%5lld%%: %.2f\n")) in ptx["talk"] and "vprintf" in ptx["talk"]
    assert ", ".join(map(str, b"%f %llx %p %llu")) in ptx["typed"]
    assert "trap" in ptx["checked"] and "trap" not in ptx["unchecked"]


CLUSTERED = """use cuda_device::*;
#[kernel] pub unsafe fn plain(to: *mut u32) { *to = 1; }
#[kernel] pub unsafe fn ranked(to: *mut u32) {
    *to = cluster::cluster_ctaidX();
}
"""


@pytest.mark.parametrize(
    ("settings", "files", "arch", "severity"),
    [
        ({"arch": "sm_86"}, {".cargo/cuda-oxide.toml": 'default-arch = "sm_90"'}, "sm_86", "error"),
        ({}, {".cargo/cuda-oxide.toml": 'default-arch = "sm_89"'}, "sm_89", "error"),
        ({}, {".cargo/config.toml": '[env]\nCUDA_OXIDE_TARGET = { value = "sm_90" }'}, "sm_90", None),
        ({}, {}, "sm_75", "warning"),
    ],
)
async def test_the_architecture_and_what_it_lacks(compile_, nvidia_smi, settings, files, arch, severity):
    nvidia_smi("7.5", "13.0")
    result = await compile_(CLUSTERED, files, **settings)
    found = result.snapshot.compilation.diagnostics
    assert result.entries["plain"].arch == arch and [one.severity for one in found] == [severity] * bool(severity)
    assert result.errors == [("unsupported-on-target", "*to = cluster::cluster_ctaidX();")] * bool(severity)
    assert all("sm_90" in one.message for one in found)
    assert "lacks" in result.failures["ranked"] if severity == "error" else result.entries["ranked"].arch == "sm_90"


async def test_a_driver_that_is_older_than_the_ptx_is_named(compile_, nvidia_smi):
    nvidia_smi("8.0", "11.8")
    assert "CUDA 11.8" in (await compile_(CLUSTERED)).notices[0]


async def test_the_cuda_version_as_newer_drivers_print_it(programs):
    versions = 'KMD version : 610.43.02\nCUDA version : Deprecated, see "CUDA UMD version"\nCUDA UMD version : 13.3'
    programs("nvidia-smi", f"import sys; print({versions!r} if '--version' in sys.argv else '12.0')")
    assert await nvidia.local_gpu() == nvidia.Gpu("sm_120", (13, 3))

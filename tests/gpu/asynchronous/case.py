"""One small kernel with its data, and how to run it on the emulator and on a GPU."""

import hashlib
import zlib
from dataclasses import dataclass

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.emulator import tensor_maps
from oxide_analyzers.emulator.async_findings import Deadlock
from oxide_analyzers.ptx import parser
from oxide_lsp.executors import driver
from oxide_lsp.executors.driver import check

FAULT = b"fault"
HANG = b"hang"
TILE_BYTES = 40 * 1024
TEMPLATE = """.version 8.7
.target sm_90a
.address_size 64
.visible .entry kernel(.param .u64 in_param, .param .u64 out_param, .param .u64 map_param) {cluster}
{{
.reg .pred %p<4>, %first; .reg .b32 %r<160>, %thread, %block, %index, %tile, %bar; .reg .b64 %rd<24>, %in, %out, %map;
.shared .align 1024 .b8 tile[{tile_bytes}]; .shared .align 8 .b64 bar;
ld.param.u64 %in, [in_param]; ld.param.u64 %out, [out_param]; ld.param.u64 %map, [map_param];
mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %index, %ntid.x;
mad.lo.u32 %index, %block, %index, %thread; setp.eq.u32 %first, %thread, 0;
mov.u32 %tile, tile; mov.u32 %bar, bar;
{body}
ret;
}}
"""


@dataclass(frozen=True)
class Case:
    name: str
    body: str
    given: bytes
    """What `%in` points to."""
    out: bytes
    """What `%out` points to at first."""
    threads: int = 32
    blocks: int = 1
    cluster: int = 1
    tensor_map: emulator.TensorMap | None = None
    maps_output: bool = False

    @property
    def ptx(self):
        cluster = f".explicitcluster .reqnctapercluster {self.cluster}" if self.cluster > 1 else ""
        return TEMPLATE.format(body=self.body, cluster=cluster, tile_bytes=TILE_BYTES)


def chance_for(name):
    """NumPy promises that this generator will never change."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def fill_tile(size, threads):
    """PTX in which a block copies its part of `%in` to the tile, for both proxies."""
    return f"""mul.wide.u32 %rd20, %block, {size}; add.u64 %rd20, %rd20, %in; shl.b32 %r150, %thread, 4;
    fill: cvt.u64.u32 %rd21, %r150; add.u64 %rd21, %rd21, %rd20; add.u32 %r151, %r150, %tile;
    ld.global.v4.b32 {{%r152, %r153, %r154, %r155}}, [%rd21]; st.shared.v4.b32 [%r151], {{%r152, %r153, %r154, %r155}};
    add.u32 %r150, %r150, {16 * threads}; setp.lt.u32 %p3, %r150, {size}; @%p3 bra fill;
    fence.proxy.async; bar.sync 0;"""


def dump_tile(size, threads):
    """PTX in which a block copies the tile to its part of `%out`."""
    return f"""bar.sync 0; mul.wide.u32 %rd20, %block, {size}; add.u64 %rd20, %rd20, %out; shl.b32 %r150, %thread, 4;
    dump: cvt.u64.u32 %rd21, %r150; add.u64 %rd21, %rd21, %rd20; add.u32 %r151, %r150, %tile;
    ld.shared.v4.b32 {{%r152, %r153, %r154, %r155}}, [%r151]; st.global.v4.b32 [%rd21], {{%r152, %r153, %r154, %r155}};
    add.u32 %r150, %r150, {16 * threads}; setp.lt.u32 %p3, %r150, {size}; @%p3 bra dump;"""


def digest(outcome):
    return outcome.decode() if outcome in (FAULT, HANG) else hashlib.sha256(outcome).hexdigest()[:12]


def on_emulator(case):
    """The bytes of `%out`, or `FAULT` or `HANG`. A run that ends must have no finding."""
    given = emulator.GlobalBuffer("in", case.given, 1)
    out = emulator.GlobalBuffer("out", case.out, 1)
    tensor_map = emulator.ParameterBytes(bytes(8))
    if case.tensor_map:
        tensor_map = emulator.TensorMapArgument(out if case.maps_output else given, case.tensor_map)
    shapes = (case.blocks, 1, 1), (case.threads, 1, 1)
    result = emulator.run(emulator.EmulatedLaunch(parser.parse(case.ptx), "kernel", *shapes, [given, out, tensor_map]))
    if not result.is_complete:
        return HANG if isinstance(result.findings[-1], Deadlock) else FAULT
    assert not result.findings, (case.name, result.findings)
    return result.buffers["out"].tobytes()


def on_gpu(case):
    """After a fault, this process cannot use the GPU again."""
    driver.use(0)
    cuda = driver.bindings()
    held = driver.GpuResources()
    contents = [np.frombuffer(data, np.uint8) for data in (case.given, case.out, bytes(tensor_maps.TENSOR_MAP_BYTES))]
    addresses = np.array([held.allocate(array.nbytes) for array in contents], np.uint64)
    given, out, map_address = addresses.tolist()
    for address, array in zip((given, out), contents, strict=False):
        check(cuda.cuMemcpyHtoD(address, array.ctypes.data, array.nbytes))
    if case.tensor_map:
        encoded = _encoded(cuda, case.tensor_map, out if case.maps_output else given)
        check(cuda.cuMemcpyHtoD(map_address, encoded.getPtr(), tensor_maps.TENSOR_MAP_BYTES))
    function = check(cuda.cuModuleGetFunction(held.load_module(case.ptx.encode()), b"kernel"))
    table = addresses.ctypes.data + 8 * np.arange(3, dtype=np.uint64)
    result = contents[1].copy()
    try:
        check(cuda.cuLaunchKernel(function, case.blocks, 1, 1, case.threads, 1, 1, 0, 0, table.ctypes.data, 0))
        check(cuda.cuMemcpyDtoH(result.ctypes.data, out, result.nbytes))
    except driver.KernelFaultError:
        return FAULT
    held.close()
    return result.tobytes()


def _encoded(cuda, tensor_map, address):
    return check(
        cuda.cuTensorMapEncodeTiled(
            cuda.CUtensorMapDataType(tensor_maps.ELEMENT_TYPES.index(tensor_map.element)),
            len(tensor_map.shape),
            address,
            [cuda.cuuint64_t(length) for length in tensor_map.shape],
            [cuda.cuuint64_t(stride) for stride in tensor_map.all_strides[1:] or (16,)],
            [cuda.cuuint32_t(length) for length in tensor_map.box],
            [cuda.cuuint32_t(1) for _ in tensor_map.box],
            cuda.CUtensorMapInterleave(0),
            cuda.CUtensorMapSwizzle(tensor_maps.SWIZZLES.index(tensor_map.swizzle)),
            cuda.CUtensorMapL2promotion(0),
            cuda.CUtensorMapFloatOOBfill(int(tensor_map.fills_nan)),
        )
    )

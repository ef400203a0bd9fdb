"""What each GPU architecture has room for, and how much of it a kernel can use."""

import re
from dataclasses import dataclass

DEFAULT = "sm_80"
LADDER = ("sm_80", "sm_89", "sm_90", "sm_90a", "sm_100a", "sm_120a")
"""Each of these has instructions that the ones before lack."""

WARP = 32
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_LOCAL_BYTES = 512 * 1024
"""Of one thread."""
_REGISTERS = 64 * 1024
_PARTITIONS = 4
_REGISTER_UNIT = 256
_KIB = 1024
_MAX_THREADS_PER_BLOCK = 1024
_OLDEST_PTX = "8.0"
"""The first version that has all the instructions that the preview emits."""
_FIRST_PTX_WITH_FAMILIES = "8.8"
# Otherwise PTX x.y came with CUDA (x + 4).y.
_IRREGULAR_RELEASES = {"8.6": (12, 7), "8.7": (12, 8), "8.8": (12, 9)}
# The architectures that need a later version than our oldest.
_PTX_VERSIONS = {88: "9.0", 100: "8.6", 101: "8.6", 103: "8.8", 107: "9.4", 110: "9.0", 120: "8.7", 121: "8.8"}
# LLVM compiles for an architecture that it does not know as if that had no features, not even shuffles.
_LLVM_STAND_INS = {88: 86, 107: 100}


@dataclass(frozen=True, slots=True)
class _Multiprocessor:
    threads: int
    blocks: int
    shared_kib: int


# From the CUDA C++ Programming Guide's table of compute capabilities, and from libcu++'s `arch_traits`.
_MULTIPROCESSORS = {
    70: _Multiprocessor(2048, 32, 96),
    75: _Multiprocessor(1024, 16, 64),
    80: _Multiprocessor(2048, 32, 164),
    **dict.fromkeys((86, 88), _Multiprocessor(1536, 16, 100)),
    87: _Multiprocessor(1536, 16, 164),
    89: _Multiprocessor(1536, 24, 100),
    **dict.fromkeys((90, 100, 103), _Multiprocessor(2048, 32, 228)),
    107: _Multiprocessor(1024, 16, 228),
    **dict.fromkeys((101, 110), _Multiprocessor(1536, 24, 228)),
    **dict.fromkeys((120, 121), _Multiprocessor(1536, 24, 100)),
}


def number(arch: str) -> int:
    """90 for `sm_90a`."""
    return int(re.sub(r"\D", "", arch))


def oldest_ptx(arch: str) -> str:
    version = _PTX_VERSIONS.get(number(arch), _OLDEST_PTX)
    return max(version, _FIRST_PTX_WITH_FAMILIES) if arch.endswith("f") else version


def is_recent(arch: str) -> bool:
    """Whether an installed ptxas may be too old to know it."""
    return number(arch) > 90 or number(arch) in _PTX_VERSIONS


def llvm_target(arch: str) -> tuple[str, str]:
    """The processor and the features to ask LLVM for. For a stand-in, the PTX must then be retargeted."""
    stand_in = _LLVM_STAND_INS.get(number(arch), number(arch))
    processor = arch.replace(str(number(arch)), str(stand_in))
    return processor, f"+ptx{oldest_ptx(processor).replace('.', '')}"


def newest_ptx(cuda: tuple[int, int]) -> str:
    """The latest version of PTX that the driver of a CUDA release loads."""
    major, latest_minor = cuda
    versions = (f"{major - 4}.{minor}" for minor in range(latest_minor, -1, -1))
    return next(version for version in versions if cuda_for(version) <= cuda and version != "8.9")  # there is none


def cuda_for(version: str) -> tuple[int, int]:
    """The first CUDA release whose driver loads a version of PTX."""
    if version in _IRREGULAR_RELEASES:
        return _IRREGULAR_RELEASES[version]
    major, _, minor = version.partition(".")
    return int(major or 0) + 4, int(minor or 0)


def runs_on(arch: str, capability: int) -> bool:
    """PTX runs on its own architecture and later ones, unless it uses what only its own has."""
    if arch.endswith("f"):
        return number(arch) <= capability and number(arch) // 10 == capability // 10
    return number(arch) == capability if arch.endswith("a") else number(arch) <= capability


@dataclass(frozen=True, slots=True)
class Occupancy:
    blocks: int
    """How many can be on one multiprocessor at a time."""
    fraction: float
    """Of the warps that it has room for."""
    limiters: tuple[str, ...]
    """What there is too little of for another block. Empty at full occupancy."""


def occupancy(arch: str, threads: int, registers: int, shared_bytes: int) -> Occupancy | None:
    """None for an architecture that we have no figures for. `shared_bytes` is static and dynamic together."""
    multiprocessor = _MULTIPROCESSORS.get(number(arch))
    if multiprocessor is None:
        return None
    warps = _rounded_up(threads, WARP) // WARP
    registers_per_warp = _rounded_up(max(registers, 1) * WARP, _REGISTER_UNIT)
    warps_with_registers = _REGISTERS // _PARTITIONS // registers_per_warp * _PARTITIONS
    shared_per_block = _allocated_shared_bytes(arch, shared_bytes)
    blocks_allowed_by = {
        "block size": min(multiprocessor.blocks, multiprocessor.threads // WARP // warps),
        "registers": warps_with_registers // warps,
        "shared memory": multiprocessor.blocks,
    }
    if threads > _MAX_THREADS_PER_BLOCK:
        blocks_allowed_by["block size"] = 0
    if shared_per_block:
        blocks_allowed_by["shared memory"] = multiprocessor.shared_kib * _KIB // shared_per_block
    blocks = min(blocks_allowed_by.values())
    fraction = blocks * warps * WARP / multiprocessor.threads
    limiters = tuple(name for name, allowed in blocks_allowed_by.items() if allowed == blocks)
    return Occupancy(blocks, fraction, limiters if fraction < 1 else ())


def _allocated_shared_bytes(arch: str, shared_bytes: int) -> int:
    if number(arch) < 80:
        return _rounded_up(shared_bytes, 256)
    return _rounded_up(shared_bytes + _KIB, 128)  # the driver takes 1 KiB of each block


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit

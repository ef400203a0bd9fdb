"""What each GPU architecture has room for, and how much of it a kernel can use."""

import re
from dataclasses import dataclass

DEFAULT = "sm_80"
LADDER = ("sm_80", "sm_89", "sm_90", "sm_90a", "sm_100a", "sm_120a")
"""Each of these has instructions that the ones before lack."""

WARP = 32
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
_REGISTERS = 64 * 1024
_PARTITIONS = 4
_REGISTER_UNIT = 256
_KIB = 1024
# The oldest PTX version that has each architecture, or that has all our instructions.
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
    return max(_PTX_VERSIONS.get(number(arch), "8.0"), "8.8" * arch.endswith("f"))


def is_recent(arch: str) -> bool:
    """Whether an installed ptxas may be too old to know it."""
    return number(arch) > 90 or number(arch) in _PTX_VERSIONS


def llvm_target(arch: str) -> tuple[str, str]:
    """The processor and the features to ask LLVM for. For a stand-in, the PTX must then be retargeted."""
    stand_in = _LLVM_STAND_INS.get(number(arch), number(arch))
    processor = arch.replace(str(number(arch)), str(stand_in))
    return processor, f"+ptx{oldest_ptx(processor).replace('.', '')}"


def newest_ptx(cuda: tuple[int, int]) -> str:
    versions = (f"{cuda[0] - 4}.{minor}" for minor in range(cuda[1], -1, -1))
    return next(version for version in versions if cuda_for(version) <= cuda and version != "8.9")


def cuda_for(version: str) -> tuple[int, int]:
    """The first CUDA release whose driver loads a version of PTX."""
    major, minor = (int(part or 0) for part in version.partition(".")[::2])
    return major + 4, {(8, 6): 7, (8, 7): 8, (8, 8): 9}.get((major, minor), minor)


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
    unit = _MULTIPROCESSORS.get(number(arch))
    if unit is None:
        return None
    warps, is_recent = -(-threads // WARP), number(arch) >= 80
    shared = _rounded(shared_bytes + _KIB * is_recent, 128 if is_recent else 256)  # the driver takes 1 KiB
    resident = _REGISTERS // _PARTITIONS // _rounded(max(registers, 1) * WARP, _REGISTER_UNIT) * _PARTITIONS
    room = {
        "block size": min(unit.blocks, unit.threads // WARP // warps) if threads <= 1024 else 0,
        "registers": resident // warps,
        "shared memory": unit.shared_kib * _KIB // shared if shared else unit.blocks,
    }
    blocks = min(room.values())
    fraction = blocks * warps * WARP / unit.threads
    return Occupancy(blocks, fraction, tuple(name for name, most in room.items() if most == blocks and fraction < 1))


def _rounded(value: int, unit: int) -> int:
    return -(-value // unit) * unit

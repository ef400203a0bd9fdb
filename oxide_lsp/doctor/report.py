"""What the doctor finds, and what each of our features needs."""

from dataclasses import dataclass
from enum import StrEnum


class Prerequisite(StrEnum):
    """The values are the names in the doctor's JSON."""

    TRUST = "trust"
    RUSTC = "rustc"
    PTXAS = "ptxas"
    LIBNVVM = "libNVVM"
    NVCC = "nvcc"
    NVCC_OR_NVRTC = "nvcc or NVRTC"
    DRIVER = "driver"
    GPU = "GPU"
    CUDA_GDB = "cuda-gdb"
    SANITIZER = "compute-sanitizer"
    PROFILER = "ncu"
    PINNED_TOOLCHAIN = "pinned toolchain"
    CARGO_OXIDE = "cargo-oxide"
    BACK_END = "back end"
    LLC = "llc"
    LIBCLANG = "libclang"
    TOOLKIT = "CUDA toolkit"


FEATURES: dict[str, tuple[Prerequisite, ...]] = {
    "Diagnostics and quick fixes": (),
    "Compiler errors and PTX": (Prerequisite.RUSTC,),
    "Registers and occupancy": (Prerequisite.RUSTC, Prerequisite.PTXAS),
    "Proofs": (Prerequisite.RUSTC,),
    "Run on the CPU": (Prerequisite.RUSTC,),
    "Run on the GPU": (Prerequisite.RUSTC, Prerequisite.DRIVER, Prerequisite.GPU),
    "Sanitize": (Prerequisite.RUSTC, Prerequisite.PTXAS, Prerequisite.GPU, Prerequisite.SANITIZER),
    "Profile": (Prerequisite.RUSTC, Prerequisite.PTXAS, Prerequisite.GPU, Prerequisite.PROFILER),
    "Debug": (Prerequisite.RUSTC,),
    "Debug on the GPU": (Prerequisite.RUSTC, Prerequisite.PTXAS, Prerequisite.GPU, Prerequisite.CUDA_GDB),
    "Rust-CUDA kernels, by the preview": (Prerequisite.RUSTC,),
    "CUDA C++ kernels of baracuda-forge": (Prerequisite.NVCC_OR_NVRTC,),
    "Build with cargo-oxide": (
        Prerequisite.PINNED_TOOLCHAIN,
        Prerequisite.CARGO_OXIDE,
        Prerequisite.BACK_END,
        Prerequisite.LLC,
        Prerequisite.LIBCLANG,
        Prerequisite.TOOLKIT,
    ),
    "Your own build with Rust-CUDA": (Prerequisite.PINNED_TOOLCHAIN, Prerequisite.TOOLKIT, Prerequisite.LIBNVVM),
    "Your own build with baracuda-forge": (Prerequisite.NVCC,),
}


@dataclass(frozen=True, slots=True)
class PrerequisiteStatus:
    is_met: bool
    detail: str
    """What was found, or why it will not do."""
    fix: str | None = None
    """A shell command, if it is not met."""


@dataclass(frozen=True, slots=True)
class DoctorReport:
    statuses: dict[Prerequisite, PrerequisiteStatus]

    def missing_for(self, feature: str) -> list[Prerequisite]:
        needed = FEATURES[feature]
        if needed and Prerequisite.TRUST in self.statuses:  # what needs a tool runs it
            needed = (Prerequisite.TRUST, *needed)
        return [prerequisite for prerequisite in needed if not self.statuses[prerequisite].is_met]

    def without_trust(self) -> "DoctorReport":
        """The report for a workspace in which no tool may run. No other has a status for trust."""
        detail = "this workspace is not trusted, so nothing is compiled or run; trust it in your editor"
        return DoctorReport({Prerequisite.TRUST: PrerequisiteStatus(False, detail), **self.statuses})

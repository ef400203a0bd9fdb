"""The GPUs that there are estimates for."""

from dataclasses import dataclass
from enum import StrEnum

_MIB = 2**20


class Basis(StrEnum):
    """How far the estimates for a GPU can be trusted."""

    CALIBRATED = "calibrated"
    CHECKED = "checked"
    """Its figures are from its data sheet, and the estimates were compared with its times."""
    DATA_SHEET = "data-sheet"


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    title: str
    arch: str
    basis: Basis
    multiprocessors: int
    gigahertz: float
    gigabytes_per_second: float
    l2_bytes: int
    float_lanes: int = 128
    double_lanes: int = 2
    tensor_flops: int = 512
    """These three are for each cycle of one multiprocessor. The last is for dense 16-bit floats, summed in 32 bits."""

    @property
    def has_wider_tensor_instructions(self) -> bool:
        """Whether it has `wgmma` or `tcgen05`, beside `mma`."""
        return self.arch in ("sm_90", "sm_100")


GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu("h100", "H100 SXM", "sm_90", Basis.CALIBRATED, 132, 1.98, 3352, 50 * _MIB, 128, 64, 4096),
        Gpu("h200", "H200 SXM", "sm_90", Basis.CHECKED, 132, 1.98, 4800, 60 * _MIB, 128, 64, 4096),
        Gpu("h100-pcie", "H100 PCIe", "sm_90", Basis.DATA_SHEET, 114, 1.755, 2000, 50 * _MIB, 128, 64, 4096),
        Gpu("a100", "A100 SXM 80 GB", "sm_80", Basis.DATA_SHEET, 108, 1.41, 2039, 40 * _MIB, 64, 32, 2048),
        Gpu("b200", "B200", "sm_100", Basis.DATA_SHEET, 148, 1.965, 7700, 126 * _MIB, 128, 64, 8192),
        Gpu("t4", "T4", "sm_75", Basis.DATA_SHEET, 40, 1.59, 320, 4 * _MIB, 64, 2, 1024),
        Gpu("l4", "L4", "sm_89", Basis.DATA_SHEET, 58, 2.04, 300, 48 * _MIB, 128, 2, 1024),
        Gpu("l40s", "L40S", "sm_89", Basis.DATA_SHEET, 142, 2.52, 864, 96 * _MIB, 128, 2, 1024),
        Gpu("rtx3090", "GeForce RTX 3090", "sm_86", Basis.DATA_SHEET, 82, 1.695, 936, 6 * _MIB),
        Gpu("rtx4090", "GeForce RTX 4090", "sm_89", Basis.DATA_SHEET, 128, 2.52, 1008, 72 * _MIB),
        Gpu("rtx5090", "GeForce RTX 5090", "sm_120", Basis.DATA_SHEET, 170, 2.407, 1792, 96 * _MIB),
    )
}
DEFAULT = GPUS["h100"]

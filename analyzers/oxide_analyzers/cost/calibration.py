"""The rates of the time model."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Calibration:
    """Fitted to an H100 by `benchmarks/cost/compare.py`. A name with no unit is in cycles of one multiprocessor."""

    launch_microseconds: float = 2
    block_start: float = 152
    overlap: float = 3.4
    """The times of the units are joined as the norm of this order: 1 would add them, and infinity take the longest."""
    instruction_factor: float = 0.99
    integer_factor: float = 0.84
    exposed_work: float = 0.49
    """The share of a block's own work that adds to its waits."""
    scattered_efficiency: float = 0.67
    device_efficiency: float = 0.85
    unwritten_share_of_l2: float = 0.29
    """What a kernel has stored last is still in the cache when it ends."""
    shared_wavefront: float = 0.99
    global_request: float = 1.7
    global_wavefront: float = 0.99
    global_line: float = 0.3
    shuffle: float = 1
    l2_load_sector: float = 0.91
    l2_load_line: float = 0.61
    l2_store_line: float = 4.4
    local_store_line: float = 8
    atomic_pass: float = 4.2
    hot_atomic_pass: float = 1.5
    hot_float_atomic_pass: float = 3.5
    shared_atomic_pass: float = 1
    shared_float_atomic_pass: float = 8
    spilled_word: float = 2.3
    wait_factor: float = 1
    barrier: float = 31
    block_latency: float = 676
    l1_round_trip: float = 43
    l2_round_trip: float = 420
    device_round_trip: float = 389
    mma_efficiency: float = 0.63
    """Where there is `wgmma`, only that gets near the tensor cores' peak."""
    tensor_efficiency: float = 0.85
    bulk_copy: float = 12
    bulk_sector: float = 1


H100 = Calibration()

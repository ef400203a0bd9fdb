"""What Python and the machine code share. Lanes are handled in *chunks* of eight, each with a byte as its mask."""

from enum import IntEnum

import numpy as np

from oxide_analyzers.emulator.native.structs import ArrayOf, Integer, ListOf, One, Struct

CHUNK = 8
MAX_OPERANDS = 64
FULL_MASK = 2**CHUNK - 1
NO_RANK = 2**62
"""Above that of any instruction."""


class Kind(IntEnum):
    """How the driver runs an instruction."""

    INTERPRETED = 0
    ARITHMETIC = 1
    ACCESS = 2
    BRANCH = 3
    BARRIER = 4
    SHUFFLE = 5


class Status(IntEnum):
    """How a routine has ended. With any but the first, it has not started on the running group's next instruction."""

    DONE = 0
    NEEDS_INTERPRETER = 1
    NEEDS_PREPARATION = 2
    """The checks lack their records of the region that is accessed."""
    PAUSED = 3
    NEEDS_REGION = 4
    """The address that is accessed is in none of the regions that the machine knows so far."""
    NEEDS_SCHEDULER = 5
    """No group is running, since it is the turn of one that the driver does not hold."""


class Pattern(IntEnum):
    """Where the lanes of a chunk access memory. With any but the first, all eight take part and are of one warp."""

    SCATTERED = 0
    CONSECUTIVE = 1
    SAME = 2


class Group(Struct):
    """Some lanes of the batch, as the chunks that have any, in rising order."""

    lane_count = Integer()
    chunk_count = Integer()
    chunks = ArrayOf(np.int64)
    masks = ArrayOf(np.uint8)


class Bank(Struct):
    """The operands of one call, each in a slot. A slot has a value for each lane, or one for all."""

    is_varying = ArrayOf(np.uint8)
    rows = ArrayOf(np.uint64)
    """For each slot that can vary, `row_length` values."""
    row_length = Integer()
    uniform = ArrayOf(np.uint64)
    """For each slot, its one value, as a chunk."""


class Step(Struct):
    """An instruction."""

    kind = Integer()
    routine = Integer()
    """The address of the loop that computes its results, or moves its data."""
    rank = Integer()
    is_join = Integer()
    leads_to_trap = Integer()
    guard = Integer()
    """A slot, or -1."""
    is_guard_negated = Integer()
    source_count = Integer()
    result_count = Integer()
    slots = ArrayOf(np.int64)
    """Its sources and then its results. The first source of an access is the base of its address."""
    target = Integer()
    # The generic address of an access is `(base + offset) & address_mask | window`.
    offset = Integer()
    address_mask = Integer()
    window = Integer()
    size = Integer()
    """Of the whole access, in bytes."""
    element_count = Integer()
    writes = Integer()
    only_reads_follow = Integer()
    """Whether a thread that has run it writes no memory before its block's next barrier."""


class Function(Struct):
    steps = ListOf(Step)
    """One for each instruction, and one for the end."""


class Region(Struct):
    """A `MemoryRegion`."""

    number = Integer()
    """Its place in the machine's list."""
    generic_address = Integer()
    size = Integer()
    data = ArrayOf(np.uint8)
    copies = ArrayOf(np.int64)
    """For each lane, the number of the copy that it sees."""
    stride = Integer()
    """0 if it has only one copy."""


class Access(Struct):
    """One that is aligned, and is in the bounds of one region."""

    step = One(Step)
    group = One(Group)
    first_address = Integer()
    region = One(Region)
    region_number = Integer()
    positions = ArrayOf(np.int64)
    """For each lane of each of the group's chunks, its first byte in the region's data."""
    patterns = ArrayOf(np.uint8)
    """For each of the group's chunks."""
    end = Integer()
    """One past the highest offset in the region that any lane touches."""


class Machine(Struct):
    function = One(Function)
    bank = One(Bank)
    lane_count = Integer()
    chunk_count = Integer()
    threads_per_block = Integer()
    lane_numbers = ArrayOf(np.int64)
    block_numbers = ArrayOf(np.int64)
    """For each lane, counted from the batch's first block."""
    regions = ListOf(Region)
    region_count = Integer()

    position = Integer()
    running = One(Group)
    guarded = One(Group)
    """The running lanes whose guard is true."""
    first_chunk = One(Group)
    """It stands for the whole batch in an instruction whose sources are all uniform."""
    regroupings = Integer()
    """How often the running group has changed."""
    parked_masks = ArrayOf(np.uint8)
    """For each position, a mask for each chunk of the batch."""
    parked_positions = ArrayOf(np.int64)
    parked_count = Integer()
    outside_rank = Integer()
    """That of the first group among those that the scheduler holds."""
    lowest_rank = Integer()
    """Of those groups and the parked ones."""

    jumps_left = Integer()
    work_left = Integer()
    may_shuffle = Integer()

    # The operands of the instruction that is running: where their values are, and -1 for each source that varies.
    sources = ArrayOf(np.int64)
    source_masks = ArrayOf(np.int64)
    results = ArrayOf(np.int64)
    access = One(Access)
    scratch = ArrayOf(np.int64)
    """An item for each lane."""

    checks = Integer()
    """The address of their struct, which their routines are given. 0 if there are none."""
    check_access = Integer()
    pass_barrier = Integer()

"""What the threads of a block do together before they store: shared memory, barriers and warp operations.

All threads of the block run a stage, and it leaves their values of `v` different. Blocks are powers of two, of whole
warps. A stage is right for all data unless it makes a mistake.
"""

from dataclasses import dataclass, replace

from tests.truth.labels import Fault
from tests.truth.programs import host_values

BARRIER = "thread::sync_threads();"
MAX_STEPS = 4


@dataclass(frozen=True)
class Tile:
    """An array in shared memory."""

    name: str
    is_pointer: bool

    def __getitem__(self, index):
        return f"*{self.name}.add({index})" if self.is_pointer else f"{self.name}[{index}]"


def _static_tile(draft, length=None, is_pointer=False):
    draft.tile_count += 1
    name = f"TILE{draft.tile_count}"
    draft.write(f"static mut {name}: SharedArray<u32, {length or max(draft.values['block'])}> = SharedArray::UNINIT;")
    if not is_pointer and draft.pick(True, False):
        return Tile(name, is_pointer=False)
    draft.write(f"let mut {name.lower()} = unsafe {{ {name}.as_mut_ptr() }};")
    return Tile(name.lower(), is_pointer=True)


def _dynamic_tile(draft, size_in_bytes):
    draft.shared_bytes = size_in_bytes
    draft.write("let dynamic = DynamicSharedArray::<u32>::get();")
    return Tile("dynamic", is_pointer=True)


def _tile(draft):
    """With an element for each thread."""
    if draft.shared_bytes == "0" and draft.pick(True, False, False):
        return _dynamic_tile(draft, draft.pick("block * 4", "block * std::mem::size_of::<u32>() as u32"))
    return _static_tile(draft)


def _steps(draft):
    """A small parameter of the kernel."""
    if "steps" not in draft.values:
        host_values.small_count(draft, "steps", draft.pick(2, 3, MAX_STEPS))
        draft.scalar("steps")
    return "steps"


def _partner(draft):
    """Another thread of the block."""
    return draft.pick("width - 1 - t", "t ^ 1", "(t + 1) % width", "(t + 5) & (width - 1)")


def exchange(draft):
    barrier, partner, writers = BARRIER, _partner(draft), None
    tile = None
    match draft.mistake("no barrier", "small tile", "small tile", "too few bytes", "past the end", "half written"):
        case "no barrier":
            barrier = ""
            draft.expect(Fault.RACE)
        case "small tile":
            length = draft.pick(32, 64)
            tile = _static_tile(draft, length)
            draft.expect(Fault.BOUNDS, lambda launch: launch.block_size > length)
        case "too few bytes" if draft.shared_bytes == "0":
            tile = _dynamic_tile(draft, draft.pick("block", "64 * 4", "n.min(block) * 4"))
            draft.expect(Fault.BOUNDS, lambda launch: launch.shared_bytes < 4 * launch.block_size)
        case "past the end":
            tile, partner = _static_tile(draft), "t + 1"
            draft.expect(Fault.BOUNDS, lambda launch: launch.block_size == max(draft.values["block"]))
            draft.write(f"for slot in (t..{max(draft.values['block'])}).step_by(width) {{")
            draft.write(f"unsafe {{ {tile['slot']} = 0 }};\n}}\n{BARRIER}")
        case "half written":
            writers = draft.pick(16, 32, 64)
            draft.expect(Fault.OTHER, lambda launch: launch.block_size > writers)
    tile = tile or _tile(draft)
    store = f"unsafe {{ {tile['t']} = v }};"
    draft.write(f"if t < {writers} {{ {store} }}" if writers else store)
    draft.write(f"{barrier}\nv = mix(v, unsafe {{ {tile[partner]} }});")


def repeated_exchange(draft):
    tile = _tile(draft)
    second_barrier = BARRIER
    if draft.mistake("no barrier after the reads"):
        second_barrier = ""
        draft.expect(Fault.RACE, lambda launch: launch["steps"] > 1)
    steps = _steps(draft)
    # Lanes of one warp get the same count, but only from a shuffle.
    count = draft.pick(steps, steps, f"warp::shuffle({steps}, 0)")
    draft.write(f"""
        for _ in 0..{count} {{
            unsafe {{ {tile["t"]} = v }};
            {BARRIER}
            v = mix(v, unsafe {{ {tile[_partner(draft)]} }});
            {second_barrier}
        }}
    """)


def ping_pong(draft):
    source = _static_tile(draft, is_pointer=True)
    target = _static_tile(draft, is_pointer=True)
    swap = f"core::mem::swap(&mut {source.name}, &mut {target.name});"
    if draft.mistake("half a swap"):
        swap = f"{source.name} = {target.name};"
        draft.expect(Fault.RACE, lambda launch: launch["steps"] > 1)
    draft.write(f"""
        unsafe {{ {source["t"]} = v }};
        {BARRIER}
        for _ in 0..{_steps(draft)} {{
            unsafe {{ {target["t"]} = mix({source["t"]}, {source[_partner(draft)]}) }};
            {BARRIER}
            {swap}
        }}
        v = unsafe {{ {source["t"]} }};
    """)


def tree_reduction(draft):
    tile = _static_tile(draft, is_pointer=True)
    step = f"{tile['t']} = mix({tile['t']}, {tile['t + half']})"
    barrier = BARRIER
    if mistake := draft.mistake("no barrier in the last warp", "volatile last warp"):
        barrier = f"if half > 16 {{ {BARRIER} }}"
        draft.expect(Fault.RACE)
    if mistake == "volatile last warp":
        own = f"{tile.name}.add(t)"
        partner = f"{tile.name}.add(t + half)"
        step = f"{own}.write_volatile(mix({own}.read_volatile(), {partner}.read_volatile()))"
    draft.write(f"""
        unsafe {{ {tile["t"]} = v }};
        {BARRIER}
        let mut half = width / 2;
        while half > 0 {{
            if t < half {{ unsafe {{ {step} }}; }}
            {barrier}
            half /= 2;
        }}
        v = mix(v, unsafe {{ {tile["0"]} }});
    """)


def warp_exchange(draft):
    """Lanes swap values through shared memory, with a warp barrier between."""
    tile = _tile(draft)
    whole, halves = "warp::sync_mask(u32::MAX);", "warp::sync_mask(0xffff << (t & 16));"
    barrier = draft.pick(whole, halves)
    partner = f"t ^ {draft.pick(1, 4, 8)}"
    match draft.mistake("other half", "other warp", "shuffle for a barrier", "skewed barriers"):
        case "other half":
            barrier, partner = halves, "t ^ 16"
            draft.expect(Fault.RACE)
        case "other warp":
            partner = "(t + 32) % width"
            draft.expect(Fault.RACE, lambda launch: launch.block_size > 32)
        case "shuffle for a barrier":
            barrier = draft.pick("v = mix(v, warp::shuffle_xor(v, 1));", "v = mix(v, warp::ballot(t < 3));")
            draft.expect(Fault.RACE)
        case "skewed barriers":
            draft.write("if t % 2 == 0 { warp::sync_mask(0x5555_5555); }")
            barrier, partner = "", "t ^ 1"
            draft.expect(Fault.RACE)
    draft.write(f"unsafe {{ {tile['t']} = v }};\n{barrier}\nv = mix(v, unsafe {{ {tile[partner]} }});")


def partial_warp_barriers(draft):
    """Lanes meet in groups, once or twice, before each reads what a partner wrote. Order passes from group to group."""
    tile = _tile(draft)
    # The lanes of a group differ only in these bits of their ids.
    groups = [draft.pick(0b00001, 0b00011, 0b00111, 0b01111, 0b11000, 0b11110) for _ in range(draft.pick(1, 2))]
    ordered_bits = groups[0] | groups[-1]
    distances = [distance for distance in range(1, 32) if distance & ~ordered_bits == 0]
    condition = "true"
    match draft.mistake("partner in another group", "only some groups meet"):
        case "partner in another group":
            distances = range(1, 32)
            draft.expect(Fault.RACE, lambda launch: distance & ~ordered_bits != 0)
        case "only some groups meet":
            limit = draft.pick(32, 64)
            condition = f"t < {limit}"
            draft.expect(Fault.RACE, lambda launch: launch.block_size > limit)
    distance = draft.pick(*distances)
    draft.write(f"unsafe {{ {tile['t']} = v }};")
    for bits in groups:
        first_group = sum(1 << lane for lane in range(32) if lane & ~bits == 0)
        barrier = f"warp::sync_mask({first_group:#x} << (warp::lane_id() & {31 & ~bits}));"
        draft.write(barrier if condition == "true" else f"if {condition} {{ {barrier} }}")
    draft.write(f"v = mix(v, unsafe {{ {tile[f't ^ {distance}']} }});")


def shuffles(draft):
    if draft.mistake("a lane in the mask stays away"):
        draft.write(f"if t % 32 < 16 {{ v = mix(v, warp::shuffle_xor_sync(u32::MAX, v, 1)); }}\n{BARRIER}")
        draft.expect(Fault.BARRIER)
        return
    butterfly = "let mut distance = 16;\nwhile distance > 0 {\n@\ndistance /= 2;\n}"
    one_half = "if t % 32 < 16 { v = mix(v, warp::shuffle_xor_sync(0xffff, v, 1)); }"
    both_arms = "v = if t % 32 < 16 { mix(v, warp::shuffle_xor(v, 16)) } else { mix(v, warp::shuffle_xor(!v, 16)) };"
    draft.write(draft.pick(butterfly.replace("@", "v = mix(v, warp::shuffle_xor(v, distance));"), one_half, both_arms))


def scratch(draft):
    """A thread keeps a value in shared memory, and reads it straight back."""
    tile = _tile(draft)
    slot = "t"
    if draft.mistake("one slot for several threads"):
        slot = draft.pick("0", "t / 32", "t % 32")
        draft.expect(Fault.RACE, lambda launch: slot != "t % 32" or launch.block_size > 32)
    draft.write(f"unsafe {{ {tile[slot]} = v }};\nv = mix(v, unsafe {{ {tile[slot]} }});")


def broadcasts(draft):
    """Two values are broadcast, one after the other."""
    tile = _static_tile(draft, 2)
    between, second_slot = draft.pick((BARRIER, "0"), ("", "1"))
    if draft.mistake("slot reused"):
        between, second_slot = "", "0"
        draft.expect(Fault.RACE)
    for slot, ending in (("0", between), (second_slot, "")):
        draft.write(f"""
            if t == 0 {{ unsafe {{ {tile[slot]} = v }}; }}
            {BARRIER}
            v = mix(v, unsafe {{ {tile[slot]} }});
            {ending}
        """)


def histogram(draft):
    tile = _static_tile(draft, 16, is_pointer=True)
    clearing = f"if t < 16 {{ unsafe {{ {tile['t']} = 0 }}; }}\n{BARRIER}"
    bin_index = draft.pick("t % 16", "(v & 15) as usize")
    count = f"BlockAtomicU32::from_ptr({tile.name}.add({bin_index})).fetch_add(1, AtomicOrdering::Relaxed)"
    match draft.mistake("never cleared", "plain addition"):
        case "never cleared":
            clearing = ""
            draft.expect(Fault.OTHER)
        case "plain addition":
            count = f"{tile['t % 16']} += v"
            draft.expect(Fault.RACE)
    draft.write(f"{clearing}\nunsafe {{ {count} }};\n{BARRIER}\nv = mix(v, unsafe {{ {tile['t % 16']} }});")


def local_window(draft):
    length = MAX_STEPS
    if draft.mistake("short local array"):
        length = 2
        draft.expect(Fault.BOUNDS, lambda launch: launch["steps"] > length)
    draft.write(f"""
        let mut window = [0u32; {length}];
        for j in 0..{_steps(draft)} as usize {{ unsafe {{ *window.get_unchecked_mut(j) = mix(v, j as u32) }}; }}
        v = mix(v, window[t % {length}]);
    """)


def weighted_sum(draft):
    steps = _steps(draft)
    draft.input("weights", draft.pick(steps, str(MAX_STEPS)))
    indices = draft.pick("0..weights.len()", f"0..{steps} as usize")
    match draft.mistake("inclusive end", "fixed count"):
        case "inclusive end":
            indices = "0..=weights.len()"
            draft.expect(Fault.BOUNDS)
        case "fixed count":
            indices = "0..3"
            draft.expect(Fault.BOUNDS, lambda launch: launch["weights"] < 3)
    draft.write(f"for j in {indices} {{ v = mix(v, unsafe {{ *weights.get_unchecked(j) }}); }}")


def conditional_barrier(draft):
    """The condition comes by way of an array or a `&mut`. Those who skip the barrier wait at the next one."""
    value = draft.pick("thread::blockIdx_x() as usize * 32", "width", "n")
    limit = draft.pick(16, 40)
    if draft.mistake("divergent barrier"):
        value = "t"
        draft.expect(Fault.BARRIER, lambda launch: launch.block_size > limit)
    routes = [
        f"let key = {value};",
        f"let mut keys = [0; 2];\nfor j in 0..2 {{ keys[j] += {value}; }}\nlet key = keys[1];",
        f"let mut key = 0;\nlet place = &mut key;\n*place += {value};",
    ]
    draft.write(f"{draft.pick(*routes)}\nif key < {limit} {{\n{BARRIER}\nv = mix(v, 1);\n}}\n{BARRIER}")


STAGES = (
    exchange,
    exchange,
    exchange,
    repeated_exchange,
    ping_pong,
    tree_reduction,
    warp_exchange,
    warp_exchange,
    partial_warp_barriers,
    shuffles,
    scratch,
    broadcasts,
    histogram,
    local_window,
    weighted_sum,
    conditional_barrier,
)
"""Those with many mistakes are there several times."""


def write_gated(draft, stage):
    """Puts a stage under a condition that a block shares, so that only some launches reach its mistake."""
    threshold = draft.pick(1, 2, 3)
    gates = {
        f"thread::blockIdx_x() == {min(threshold, 2)}": lambda launch: launch.grid[0] > min(threshold, 2),
        f"n > {threshold * 64}": lambda launch: launch["n"] > threshold * 64,
        "n % 2 == 1": lambda launch: launch["n"] % 2 == 1,
        "width == 64": lambda launch: launch.block_size == 64,
        f"steps > {threshold}": lambda launch: launch["steps"] > threshold,
        f"steps == {threshold}": lambda launch: launch["steps"] == threshold,
    }
    condition = draft.pick(*gates)
    if condition.startswith("steps"):
        _steps(draft)
    draft.write(f"if {condition} {{")
    stage(draft)
    draft.write("}")
    if draft.is_culprit and (plant := draft.plant):
        draft.plant = replace(plant, is_reached=lambda launch: gates[condition](launch) and plant.is_reached(launch))

"""How a launch is laid over global memory: the host's sizes, grid and buffers, and the end of the kernel.

The host has `block`. The kernel has `t` (in the block), `i` (in the grid), `width` (of the block), and a value `v`
that differs between threads. Each layout defines `n` and the grid, and is right for all data unless it makes a mistake.
"""

from tests.truth.labels import Fault
from tests.truth.programs import arithmetic, host_values
from tests.truth.programs.draft import Parameter

ROUNDED_UP = "n.div_ceil(block)"


def _thread_for_each_element(draft):
    draft.grid = draft.pick(ROUNDED_UP, ROUNDED_UP, "(n + block - 1) / block", "n / block + 1")


def _store(draft, index, value="v"):
    by_index = f"*out.get_unchecked_mut({index})"
    by_pointer = f"*out.as_mut_ptr().add({index})"
    return f"unsafe {{ {draft.pick(by_index, by_pointer)} = {value} }};"


def _has_several_blocks(launch):
    return launch.blocks > 1


def elementwise(draft):
    host_values.size(draft, "n")
    _thread_for_each_element(draft)
    guard = draft.pick("i < n", "i < out.len()", "i < input.len()")
    index = "i"
    loaded = draft.pick("input[i]", "*input.get_unchecked(i)")
    length = "n"
    match draft.mistake("weak guard", "short output", "checked neighbour", "no block index", "halved index"):
        case "weak guard":
            guard = draft.pick("true", "i <= n", "t < n", "i < n || i < width")
            loaded = "*input.get_unchecked(i)"
            draft.expect(Fault.BOUNDS, lambda launch: _passes_weak_guard(guard, launch))
        case "short output":
            guard = "i < n"
            length = draft.pick("n.min(64)", "n / 32 * 32", "n & !1")
            draft.expect(Fault.BOUNDS, lambda launch: launch["out"] < launch["n"])
        case "checked neighbour":
            loaded = "input[i + 1]"
            draft.expect(Fault.OTHER)
        case "no block index":
            index = "t"
            draft.expect(Fault.RACE, lambda launch: launch["n"] > launch.block_size)
        case "halved index":
            index = "i / 2"
            draft.expect(Fault.RACE, lambda launch: launch["n"] > 1)
    draft.input("input", "n")
    draft.output("out", length)
    store = _store(draft, index, f"mix(v, {loaded})")
    draft.write(draft.pick(f"if {guard} {{ {store} }}", f"if !({guard}) {{ return; }}\n{store}"))


def _passes_weak_guard(guard, launch):
    """Whether a thread past the end does."""
    n, width = launch["n"], launch.block_size
    conditions = {"t < n": lambda i: i % width < n, "i < n || i < width": lambda i: i < width}
    passes = conditions.get(guard, lambda i: True)
    return any(map(passes, range(n, launch.threads)))


def padded(draft):
    """The kernel has no guard, so the host must make `n` a multiple of the block."""
    host_values.unbounded(draft, "n")
    draft.grid = ROUNDED_UP
    match draft.mistake("weak assertion", "assertion in a branch", "late assertion", "changed after the assertion"):
        case "weak assertion":
            draft.host.append(f"assert!(n % {draft.pick(16, 32, 64)} == 0);")
        case "assertion in a branch":
            condition = draft.pick("n > 64", "n < 64", "block > 32")
            draft.host.append(f"if {condition} {{ assert!(n % block == 0); }}")
        case "late assertion":
            draft.after_launch.append("assert!(n % block == 0);")
        case "changed after the assertion":
            draft.host += ["assert!(n % block == 0);", f"let n = n + {draft.pick(1, 32, 64)};"]
        case None:
            draft.grid = draft.pick(ROUNDED_UP, "n / block")
            paddings = [
                "assert!(n % block == 0);",
                "assert_eq!(n % block, 0);",
                "assert!(n & (block - 1) == 0);",
                'if n % block != 0 { return Err("not a multiple of the block".into()); }',
                "let n = n.next_multiple_of(block);",
                "let n = n.div_ceil(block) * block;",
            ]
            draft.host.append(draft.pick(*paddings))
    if draft.is_culprit:
        draft.expect(Fault.BOUNDS, lambda launch: launch.threads > launch["out"])
    draft.output("out", "n")
    draft.write(_store(draft, "i"))


def grid_stride(draft):
    host_values.size(draft, "n")
    if draft.pick(True, False):
        draft.grid = draft.pick(ROUNDED_UP, f"{ROUNDED_UP}.min(3)")
    else:
        host_values.small_count(draft, "blocks", 3)
        draft.grid = "blocks"
    draft.output("out", "n")
    start, stride, is_inclusive = "i", "width * thread::gridDim_x() as usize", False
    match draft.mistake("no block index", "stride of one block", "inclusive end"):
        case "no block index":
            start, stride = "t", "width"
            draft.expect(Fault.RACE, _has_several_blocks)
        case "stride of one block":
            stride = "width"
            draft.expect(Fault.RACE, lambda launch: launch.blocks > 1 and launch["n"] > launch.block_size)
        case "inclusive end":
            is_inclusive = True
            draft.expect(Fault.BOUNDS)
    end = draft.pick("n", "out.len()")
    store = _store(draft, "at")
    comparison, dots = ("<=", "..=") if is_inclusive else ("<", "..")
    while_loop = f"let mut at = {start};\nwhile at {comparison} {end} {{\n{store}\nat += {stride};\n}}"
    for_loop = f"for at in ({start}{dots}{end}).step_by({stride}) {{\n{store}\n}}"
    draft.write(draft.pick(while_loop, while_loop, for_loop))


def chunks(draft):
    """The host launches once for each chunk of a buffer."""
    draft.launches_left = max(1, draft.launches_left // 3)
    host_values.small_count(draft, "chunks", 3)
    draft.grid = str(draft.pick(1, 2))
    draft.host += [f"let chunk_length = {draft.grid} * block;", "let n = chunks * chunk_length;"]
    draft.output("out", "n")
    if draft.mistake("a chunk too many"):
        loops = [
            ["for chunk in 0..=chunks {", "let offset = chunk * chunk_length;"],
            ["for chunk in 1..chunks + 1 {", "let offset = chunk * chunk_length;"],
            ["for chunk in 0..2 {", "let offset = chunk * chunk_length;"],
            ["for offset in (0..n).step_by(32) {"],
        ]
        draft.expect(Fault.BOUNDS, lambda launch: launch["offset"] + launch.threads > launch["out"])
    else:
        loops = [
            ["for chunk in 0..chunks {", "let offset = chunk * chunk_length;"],
            ["for chunk in 0..8 {", "if chunk >= chunks { break; }", "let offset = chunk * chunk_length;"],
            ["for offset in (0..n).step_by(chunk_length as usize) {"],
            ["let mut next = 0;", "while next < n {", "let offset = next;", "next += chunk_length;"],
        ]
    draft.host += draft.pick(*loops)
    draft.scalar("offset")
    draft.write(_store(draft, "offset as usize + i"))


def pitched_rows(draft):
    """A block for each row of `n` elements."""
    host_values.size(draft, "n")
    host_values.small_count(draft, "rows", 3)
    draft.grid = "rows"
    pitch = draft.pick("n", "n + 3", "n.next_multiple_of(8)")
    length = "rows * pitch"
    match draft.mistake("short pitch", "no room for the padding"):
        case "short pitch":
            pitch, length = draft.pick("n / 8 * 8", "n.min(64)"), "rows * n"
            draft.expect(Fault.RACE, lambda launch: launch.blocks > 1 and launch["pitch"] < launch["n"])
        case "no room for the padding":
            length = "rows * n"
            draft.expect(Fault.BOUNDS, lambda launch: launch.blocks > 1 and launch["pitch"] > launch["n"])
    draft.host.append(f"let pitch = {pitch};")
    draft.scalar("pitch")
    draft.output("out", length)
    draft.write(f"""
        let mut column = t;
        while column < n {{
            {_store(draft, "thread::blockIdx_x() as usize * pitch as usize + column")}
            column += width;
        }}
    """)


def narrow_index(draft):
    """A block for each row, with an index in a type that holds only so many rows."""
    rust_type, limit, pitch = draft.pick(("u8", 2**8, 32), ("u16", 2**16, 2**13), ("i16", 2**15, 2**12))
    fitting_rows = limit // pitch
    is_signed = rust_type.startswith("i")
    most_rows = fitting_rows
    if draft.mistake("wrapping index"):
        most_rows += draft.pick(1, 2)
        draft.expect(Fault.BOUNDS if is_signed else Fault.RACE, lambda launch: launch.blocks > fitting_rows)
    host_values.small_count(draft, "rows", most_rows)
    draft.grid = "rows"
    draft.host += [f"let pitch: u32 = {pitch};", "let n = rows * pitch;"]
    draft.scalar("pitch", rust_type)
    draft.output("out", "n")
    draft.write(f"""
        if t < 32 {{
            let at = thread::blockIdx_x() as {rust_type} * pitch + t as {rust_type};
            {_store(draft, "at as usize")}
        }}
    """)


def ring(draft):
    """Indices wrap around after 256 slots, by a mask, a remainder, a cast, or a wide fixed-point position."""
    if draft.mistake("more elements than slots"):
        host_values.bounded_size(draft, "n", draft.pick(257, 300))
        draft.expect(Fault.RACE, lambda launch: launch["n"] > 256)
    else:
        host_values.bounded_size(draft, "n", draft.pick(200, 256))
    _thread_for_each_element(draft)
    draft.output("out", "n")
    slot = draft.pick("i & 255", "i % 256", "i as u8 as usize", None, None, None)
    if slot is None:
        bits = draft.pick(16, 24, 28, 32)
        draft.host.append(f"let unit: u32 = 1 << {bits - 8};")
        draft.scalar("unit")
        position = "i as u32 * unit" if bits == 32 else f"((i as u32 * unit) & {2**bits - 1:#x})"
        slot = f"(({position}) >> {bits - 8}) as usize"
    draft.write(f"if i < n {{ {_store(draft, slot)} }}")


def narrow_counter(draft):
    """In one block, 24 threads take turns along a buffer, with a position that wraps after 256 elements."""
    most_rounds = 10
    if draft.mistake("wrapping counter"):
        most_rounds += draft.pick(1, 2)
        draft.expect(Fault.RACE, lambda launch: launch["n"] > 10)
    host_values.small_count(draft, "n", most_rounds)
    draft.grid = "1"
    draft.output("out", "n * 24")
    bits = draft.pick(8, 16, 32)
    shift = bits - 8
    advance = draft.pick(f"position += 24 << {shift};", f"position = position.wrapping_add(24 << {shift});")
    draft.write(f"""
        if t < 24 {{
            let mut position = (t as u{bits}) << {shift};
            for round in 0..n {{
                if round > 0 {{ {advance} }}
                {_store(draft, f"(position >> {shift}) as usize")}
            }}
        }}
    """)


def scrambled(draft):
    """The index goes through random arithmetic. As the culprit it is stored to, or read with no guard."""
    host_values.bounded_size(draft, "n", draft.pick(32, 64, 65, 128, 129, 256))
    _thread_for_each_element(draft)
    steps = [arithmetic.random_step(draft.rng) for _ in range(draft.pick(1, 1, 2, 3))]
    draft.output("out", draft.pick("n", "n * 2", "300"))

    def indices(launch):
        return [arithmetic.computed(steps, i) for i in range(launch["n"])]

    def collides(launch):
        stored = [index for index in indices(launch) if index < launch["out"]]
        return len(set(stored)) < len(stored)

    draft.write("if i < n {\nlet x = i as u32;")
    for step in steps:
        draft.write(f"let x = {step.rust};")
    if draft.mistake("scatter", "scatter", "gather") == "scatter":
        draft.expect(Fault.RACE, collides)
        draft.write(f"if (x as usize) < out.len() {{ {_store(draft, 'x as usize')} }}\n}}")
        return
    draft.input("input", draft.pick("n", "256", "300"))
    index = "x as usize % input.len()"
    if draft.is_culprit:
        index = "x as usize"
        draft.expect(Fault.BOUNDS, lambda launch: max(indices(launch)) >= launch["input"])
    draft.write(_store(draft, "i", f"mix(v, *input.get_unchecked({index}))") + "\n}")


def transposed(draft):
    host_values.one_of(draft, "columns", [3, 8, 12, 16])
    host_values.one_of(draft, "rows", [5, 8, 16])
    draft.host.append("let n = rows * columns;")
    _thread_for_each_element(draft)
    draft.scalar("rows")
    draft.scalar("columns")
    draft.output("out", "n")
    stride = "rows"
    if draft.mistake("the other stride"):
        stride = "columns"
        draft.expect(Fault.RACE, lambda launch: launch["columns"] < launch["rows"])
    draft.write(f"""
        let at = i % columns as usize * {stride} as usize + i / columns as usize;
        if i < n && at < out.len() {{ {_store(draft, "at")} }}
    """)


def tiles_in_two_dimensions(draft):
    """`n` columns and some rows, with a row of blocks for each."""
    host_values.size(draft, "n")
    host_values.small_count(draft, "rows", 3)
    draft.grid, draft.grid_rows = ROUNDED_UP, "rows"
    draft.output("out", "rows * n")
    guard = "i < n"
    if draft.mistake("no guard on the column"):
        guard = "at < out.len()"
        draft.expect(Fault.RACE, lambda launch: launch["out"] > launch["n"] and launch["n"] % launch.block_size != 0)
    draft.write(f"""
        let at = thread::blockIdx_y() as usize * n + i;
        if {guard} {{ {_store(draft, "at")} }}
    """)


def vectors(draft):
    """Stores of 16 bytes, in rows that are `n` elements apart."""
    if draft.mistake("misaligned rows"):
        host_values.one_of(draft, "n", [16, 18, 21, 22])
        draft.expect(Fault.BOUNDS, lambda launch: launch.blocks > 1 and launch["n"] % 4 != 0)
    else:
        host_values.one_of(draft, "n", [16, 20, 24, 32])
    host_values.small_count(draft, "rows", 3)
    draft.grid = "rows"
    draft.output("out", "rows * n")
    draft.device_items.append("#[derive(Clone, Copy)]\n#[repr(C, align(16))]\nstruct Quad([u32; 4]);")
    draft.write("""
        if t < 4 {
            let at = thread::blockIdx_x() as usize * n + t * 4;
            unsafe { *(out.as_mut_ptr().add(at) as *mut Quad) = Quad([v, v ^ 1, v ^ 2, v ^ 3]) };
        }
    """)


def raw_stencil(draft):
    host_values.size(draft, "n")
    _thread_for_each_element(draft)
    draft.allocate("first", "n")
    draft.allocate("second", "n")
    target = "second.cu_deviceptr()"
    if draft.mistake("one buffer twice"):
        condition = draft.pick(None, "n > 64", "block == 64")
        target = f"if {condition} {{ first.cu_deviceptr() }} else {{ {target} }}" if condition else "source"
        draft.expect(Fault.RACE, _is_stencil_in_place)
    draft.host += ["let source = first.cu_deviceptr();", f"let target = {target};"]
    draft.parameters.append(Parameter("source", "*const u32", "source as *const u32"))
    draft.parameters.append(Parameter("target", "*mut u32", "target as *mut u32"))
    draft.write("if i + 1 < n { unsafe { *target.add(i) = mix(v, *source.add(i + 1)) }; }")


def _is_stencil_in_place(launch):
    return launch.argument("source").buffer == launch.argument("target").buffer and launch["n"] > 2


def compaction(draft):
    """Each thread takes its index from an atomic counter."""
    host_values.size(draft, "n")
    _thread_for_each_element(draft)
    draft.output("cursor", "1")
    draft.output("out", "n")
    scope, operation = "Device", "fetch_add(1, AtomicOrdering::Relaxed)"
    match draft.mistake("narrow scope", "no increment"):
        case "narrow scope":
            scope = "Block"
            draft.expect(Fault.RACE, lambda launch: launch["n"] > launch.block_size)
        case "no increment":
            operation = draft.pick("load(AtomicOrdering::Relaxed)", "fetch_add(0, AtomicOrdering::Relaxed)")
            draft.expect(Fault.RACE, lambda launch: launch["n"] > 1)
    draft.write(f"""
        if i < n {{
            let at = unsafe {{ {scope}AtomicU32::from_ptr(cursor.as_mut_ptr()) }}.{operation} as usize;
            if at < out.len() {{ {_store(draft, "at")} }}
        }}
    """)


LAYOUTS = (
    elementwise,
    elementwise,
    padded,
    padded,
    grid_stride,
    grid_stride,
    chunks,
    pitched_rows,
    narrow_index,
    ring,
    narrow_counter,
    scrambled,
    scrambled,
    scrambled,
    transposed,
    tiles_in_two_dimensions,
    vectors,
    raw_stencil,
    compaction,
)
"""Those with many variants are there several times."""

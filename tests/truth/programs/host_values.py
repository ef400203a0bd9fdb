"""The ways in which a host comes by a number: constants, branches, loops, and its command line.

Each function defines a `u32` variable. All but `unbounded` give it so few values that each can be tried.
"""

_SIZES_TO_TRY = (1, 32, 48, 64, 97, 128, 201, 256, 384, 768)
_COMMON_STYLES = ("if", "assignment", "array loop", "function")
_RARE_STYLES = ("tuple", "closure", "option", "carried", "reference", "field", "vector", "truncation")
_TWO_VALUE_STYLES = _COMMON_STYLES * 4 + _RARE_STYLES


def one_of(draft, name, candidates):
    """A variable that takes one, two or three of the candidates."""
    count = min(draft.pick(1, 2, 2, 3), len(candidates), draft.launches_left)
    values = draft.rng.sample(candidates, count)
    spellings = {1: _one_value, 2: _two_values, 3: _three_values}[count]
    draft.host += spellings(draft, name, *values)
    _note(draft, name, values)


def _one_value(draft, name, value):
    if draft.pick(True, False):
        return [f"let {name}: u32 = {value};"]
    draft.host_items.append(f"const {name.upper()}: u32 = {value};")
    return [f"let {name} = {name.upper()};"]


def _two_values(draft, name, first, second):
    style = draft.pick(*_TWO_VALUE_STYLES)
    if style == "array loop":
        return [f"for {name} in [{first}u32, {second}] {{"]
    if style == "carried":
        carry = [f"let {name} = next_{name};", f"next_{name} = {second};"]
        return [f"let mut next_{name}: u32 = {first};", f"for _ in 0..{draft.pick(2, 3, 50)} {{", *carry]
    condition = flag(draft)
    choice = f"if {condition} {{ {first} }} else {{ {second} }}"
    match style:
        case "assignment":
            return [f"let mut {name}: u32 = {second};", f"if {condition} {{ {name} = {first}; }}"]
        case "function":
            draft.host_items.append(f"fn choose_{name}({condition}: bool) -> u32 {{ {choice} }}")
            return [f"let {name} = choose_{name}({condition});"]
        case "tuple":
            return [f'let ({name}, _) = if {condition} {{ ({first}u32, "a") }} else {{ ({second}, "b") }};']
        case "closure":
            return [f"let mut {name}: u32 = {second};", f"{condition}.then(|| {name} = {first});"]
        case "reference":
            draft.host_items.append(f"fn adjust_{name}(value: &mut u32) {{ *value = {first}; }}")
            return [f"let mut {name}: u32 = {second};", f"if {condition} {{ adjust_{name}(&mut {name}); }}"]
        case "field":
            struct = f"{name.title()}Options"
            draft.host_items.append(f"struct {struct} {{ value: u32 }}")
            change = f"if {condition} {{ options.value = {first}; }}"
            return [f"let mut options = {struct} {{ value: {second} }};", change, f"let {name} = options.value;"]
        case "vector":
            growth = f"if {condition} {{ items.resize({first}, 0); }}"
            return [f"let mut items = vec![0u8; {second}];", growth, f"let {name} = items.len() as u32;"]
        case "truncation":
            wide = f"let wide: u64 = if {condition} {{ (1 << 32) + {first} }} else {{ {second} }};"
            return [wide, f"let {name} = wide as u32;"]
        case "option":
            return [f"let {name} = {condition}.then_some({first}u32).unwrap_or({second});"]
    return [f"let {name}: u32 = {choice};"]


def _three_values(draft, name, first, second, third):
    table = f"[{first}u32, {second}, {third}]"
    style = draft.pick("match", "table", "array loop", "assertion")
    if style == "array loop":
        return [f"for {name} in {table} {{"]
    if style == "assertion":
        argument = draft.command_line_argument([first, second, third, first + second + third])
        any_equal = f"{name} == {first} || {name} == {second} || {name} == {third}"
        pattern = f"matches!({name}, {first} | {second} | {third})"
        return [f"let {name}: u32 = {argument}?;", f"assert!({draft.pick(any_equal, pattern)});"]
    mode = f"let {name}_mode: usize = {draft.command_line_argument(range(4))}?;"
    if style == "table":
        return [mode, f"let {name} = {table}[{name}_mode % 3];"]
    return [mode, f"let {name}: u32 = match {name}_mode {{ 0 => {first}, 1 => {second}, _ => {third} }};"]


def flag(draft):
    """The name of a `bool` from the command line. It may be an earlier one, so that two choices go together."""
    if draft.flags and draft.pick(True, False):
        return draft.pick(*draft.flags)
    name = f"flag{len(draft.flags)}"
    draft.flags.append(name)
    draft.host.append(f"let {name}: bool = {draft.command_line_argument(['false', 'true'])}?;")
    return name


def in_range(draft, name, low, high):
    """A variable that takes each value from `low` to `high`, or as many of the highest as there is room for."""
    low = max(low, high - draft.launches_left + 1)
    count = high - low + 1
    loops = [
        [f"for {name} in {low}..{high + 1}u32 {{"],
        [f"for {name} in {low}..={high}u32 {{"],
        [f"for {name} in ({low}..{high + 1}u32).rev() {{"],
        [f"for {name} in 1..{high + 9}u32 {{", f"if {name} < {low} || {name} > {high} {{ continue; }}"],
        [f"let mut {name}: u32 = {low - 1};", f"while {name} < {high} {{", f"{name} += 1;"],
    ]
    limits = [
        [f"assert!({name} >= {low} && {name} <= {high});"],
        [f"assert!(({low}..={high}).contains(&{name}));"],
        [f"if {name} < {low} || {name} > {high} {{ return Ok(()); }}"],
        [f'if {name} > {high} {{ panic!("too large"); }}', f"let {name} = {name}.max({low});"],
        [f"if {name} >= {low} && {name} < {high + 1} {{"],
        [f"let {name} = {name}.clamp({low}, {high});"],
        [f"let {name} = {low} + {name} % {count};"],
    ]
    lines = draft.pick(*loops, *limits)
    if lines in limits:
        argument = draft.command_line_argument([*range(low - 1, high + 2), 1000])
        draft.host.append(f"let {name}: u32 = {argument}?;")
    draft.host += lines
    _note(draft, name, range(low, high + 1))


def doubling(draft, name, first, last):
    """A loop over the powers of two from `first` to `last`."""
    exponents = range(first.bit_length() - 1, last.bit_length())
    if draft.pick(True, False):
        draft.host.append(f"for shift in {exponents.start}..{exponents.stop} {{")
        draft.host.append(f"let {name} = 1u32 << shift;")
    else:
        draft.host += [f"let mut {name}: u32 = {first // 2};", f"while {name} < {last} {{", f"{name} *= 2;"]
    _note(draft, name, [2**exponent for exponent in exponents])


def unbounded(draft, name):
    """Any number from the command line. The sizes that are tried lie on both sides of each threshold in a kernel."""
    argument = draft.command_line_argument(_SIZES_TO_TRY)
    draft.host.append(f"let {name}: u32 = {argument}{draft.pick('?', '.unwrap()', '.unwrap_or(64)')};")
    draft.has_all_inputs = False
    _note(draft, name, _SIZES_TO_TRY)


def small_count(draft, name, high):
    """A variable with some values from 1 to `high`."""
    if draft.pick(True, False):
        in_range(draft, name, max(1, high - draft.pick(1, 2, 3)), high)
    else:
        one_of(draft, name, range(1, high + 1))


def bounded_size(draft, name, high):
    """A number of elements, at or near multiples of the warp size, up to `high`."""
    if draft.pick(True, False):
        in_range(draft, name, high - 2, high)
    else:
        one_of(draft, name, sorted({high, *(size for size in (20, 32, 64, 100, 128, 192, 256) if size < high)}))


def size(draft, name):
    if draft.launches_left >= len(_SIZES_TO_TRY) and draft.pick(True, False):
        unbounded(draft, name)
    else:
        bounded_size(draft, name, draft.pick(32, 33, 64, 65, 128, 129, 256, 300))


def _note(draft, name, values):
    draft.values[name] = sorted(values)
    draft.launches_left = max(1, draft.launches_left // len(values))

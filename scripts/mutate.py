"""Plant mistakes in any folders of correct kernels, and count those caught: `python scripts/mutate.py FOLDER...`.

A mutant counts as caught if it has a new error or warning of the right family on the lines that were
changed. Each way of spelling a mistake is planted at up to `--each` places, drawn with a fixed seed.
Places are chosen by their text, without asking the rules, so a mutant that happens to be harmless counts as missed.
"""

import argparse
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from corpus import snapshots
from tree_sitter import Node

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.flow.trace import Launch, LaunchStyle
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.text import Source, Span
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.workspace.loading import LoadContext, load_project

TID = "cuda_device::thread::threadIdx_x()"
GID = "cuda_device::thread::index_2d_col()"


@dataclass(frozen=True)
class Mutant:
    kind: str
    """The family, then what was done."""
    span: Span
    text: str


def _spelled(kind: str, span: Span, spellings: list[str], old: str = "") -> Iterator[Mutant]:
    """`@` stands for the text that was there."""
    return (Mutant(f"{kind} {number}", span, text.replace("@", old)) for number, text in enumerate(spellings, 1))


def _calls(kernel: Kernel, pattern: str) -> Iterator[Node]:
    calls = (node for node in nodes.descendants(kernel.item.node) if node.type == "call_expression")
    return (call for call in calls if re.search(pattern, nodes.text(nodes.field(call, "function"))))


def sync(kernel: Kernel, launches: list[Launch]) -> Iterator[Mutant]:
    for call in _calls(kernel, r"\bsync_threads$"):
        spellings = [
            f"if {TID} % 2 == 0 {{ @ }}",
            f"{{ if {TID} & 1 == 1 {{ return; }} @ }}",
            f"for _ in 0..{TID} % 2 {{ @ }}",
            f"match {TID} {{ 0 => @, _ => {{}} }}",
            f"{{ let leads = {GID} % 4 < 1; if leads {{ @ }} }}",
        ]
        yield from _spelled("sync barrier", kernel.item.span(call), spellings, nodes.text(call))
    for call in _calls(kernel, r"warp::(shuffle(_xor|_up|_down)?(_f32|_f64|_u64)?|ballot|all|any|reduce_\w+_f\d+)$"):
        spellings = [
            "(if cuda_device::warp::lane_id() % 2 == 0 { @ } else { Default::default() })",
            f"({TID} & 1 == 0).then(|| @).unwrap_or_default()",
        ]
        yield from _spelled("sync warp", kernel.item.span(call), spellings, nodes.text(call))


def _is_for_all_threads(kernel: Kernel, launches: list[Launch], call: Node) -> bool:
    """Whether a call is the test of an `if` at the top of a kernel that runs with several threads."""
    before = kernel.item.source.text(kernel.item.node.start_byte, call.start_byte)
    is_wide = all(launch.config.block[0].value != 1 for launch in launches)
    return is_wide and before.count("{") - before.count("}") == 1 and not re.search(r"\breturn\b|[=!]= 0 *&&", before)


def disjoint(kernel: Kernel, launches: list[Launch]) -> Iterator[Mutant]:
    for call in _calls(kernel, r"^\w+\.get_mut$"):
        test = call.parent
        written = (
            test
            and test.parent
            and re.match(r"if let Some\((\w+)\) = [^{&]*\{[^{]*\*\1 [-+]?=", nodes.text(test.parent))
        )
        if written and _is_for_all_threads(kernel, launches, call):
            name = nodes.text(call).partition(".")[0]
            spellings = [
                *(f"Some(unsafe {{ @.get_unchecked_mut({index}) }})" for index in ("0", f"{GID} / 2", f"{GID} % 1")),
                f"Some(unsafe {{ &mut *@.as_mut_ptr().add({GID} >> 1) }})",
                f"{{ let at = {GID} & !1; let base = @.as_mut_ptr(); Some(unsafe {{ &mut *base.add(at) }}) }}",
            ]
            yield from _spelled("disjoint shared index", kernel.item.span(call), spellings, name)
            spellings = [f"Some(unsafe {{ @.get_unchecked_mut({GID} + @.len()) }})"]
            yield from _spelled("disjoint past the end", kernel.item.span(call), spellings, name)
            spellings = [f"{{ let _ = unsafe {{ *{name}.get_unchecked_mut({GID} ^ 1) }}; @ }}"]
            yield from _spelled("disjoint neighbour", kernel.item.span(call), spellings, nodes.text(call))
    body = nodes.field(kernel.item.node, "body").start_byte
    for name, parameter in zip(kernel.parameter_names, kernel.parameters, strict=True):
        if element := re.fullmatch(r"&\[([fiu]\d+)\]", nodes.text(nodes.field(parameter, "type"))):
            spellings = [
                f"{{ unsafe {{ *({name}.as_ptr() as *mut {element[1]}).add({GID}) = 0 as _ }};",
                f"{{ unsafe {{ {name}.as_ptr().cast_mut().add({GID}).write(0 as _) }};",
            ]
            yield from _spelled("disjoint input written", Span(kernel.item.source.path, body, body + 1), spellings)


def stride(kernel: Kernel, launches: list[Launch]) -> Iterator[Mutant]:
    varied = [
        f"(@ + {TID} as usize)",
        f"(@ - ({TID} & 1) as usize)",
        f"(if {TID} < 4 {{ @ }} else {{ @ / 2 }})",
        f"{{ let mut w = @; if {TID} % 2 == 1 {{ w -= 1; }} w }}",
        f"(@ + {GID} % 3)",
    ]
    for call in _calls(kernel, r"\bindex_2d(_runtime)?$"):
        for argument in nodes.operands(nodes.field(call, "arguments")):
            if argument.type != "reference_expression":
                yield from _spelled("stride varies", kernel.item.span(argument), varied, nodes.text(argument))
                yield from _spelled("stride zero", kernel.item.span(argument), ["0", "@ - @"], nodes.text(argument))
    for call in _calls(kernel, r"\.(get_unchecked_mut|add)$"):
        arguments = nodes.field(call, "arguments")
        made = re.fullmatch(r"\((row\w*) \* (\w+) \+ (col\w*)\)", nodes.text(arguments))
        if made and re.match(rb"\s*[-+]?=[^=]", kernel.item.source.data[call.end_byte : call.end_byte + 8]):
            spellings = [
                f"({made[1]} * {text.replace('@', made[2])} + {made[3]})" for text in (*varied, "0", "(@ / 2)")
            ]
            yield from _spelled("stride hand-made", kernel.item.span(arguments), spellings)


def _config(grid: str, block: str) -> str:
    return f"cuda_core::LaunchConfig {{ grid_dim: {grid}, block_dim: {block}, shared_mem_bytes: 0 }}"


def launch(snapshot: Snapshot, kernel: Kernel, launches: list[Launch]) -> Iterator[Mutant]:
    program, text = snapshot.analysis.program, kernel.item.text.decode()
    for launch in launches:
        span = program.span(launch.config.site)
        old = program.text(launch.config.site)
        if old.partition("!")[0].isidentifier() and "!" in old:
            continue  # it is made inside one of the project's macros
        if launch.style is LaunchStyle.PREPARE and "block =" in text and "domain = 1" in text:
            yield from _spelled("launch contract", span, ["cuda_core::LaunchConfig1D::new(1, 7, 0)"])
        if launch.style not in (LaunchStyle.MACRO, LaunchStyle.METHOD):
            continue
        changed = "{{ let mut c = @; c.{}; c }}".format
        yield from _spelled("launch limits", span, [changed("block_dim.0 = 2048"), changed("grid_dim.1 = 70_000")], old)
        yield from _spelled("launch zero", span, [changed("grid_dim.0 = 0"), _config("(1, 1, 1)", "(32, 0, 1)")], old)
        if re.search(r"index_1d\(\)[^}]*get_mut\(|get_mut\(thread::index_1d", text) and "_y()" not in text:
            spellings = [changed("grid_dim.1 = 2"), changed("grid_dim.2 += 1"), _config("(1, 1, 1)", "(16, 16, 1)")]
            yield from _spelled("launch rank", span, spellings, old)
        if re.search(r"SharedArray<\w+, (32|64|128|256)>", text) and re.search(r"[A-Z]\[tid( as usize)?\] =", text):
            yield from _spelled("launch shared size", span, [changed("block_dim.0 = 512")], old)
        if "DynamicSharedArray" in text:
            yield from _spelled("launch dynamic shared", span, [changed("shared_mem_bytes = 0")], old)
        for argument in (launch.arguments or ())[:1] if launch.style is LaunchStyle.MACRO else ():
            where = program.span(argument.site)
            was = program.text(argument.site)
            yield from _spelled("launch arguments", where, ["@, 1u32", "@, @"], was)
        for argument in launch.arguments or ():
            if width := re.fullmatch(r"(.*RowWidth::new\(.*), (\w+)\)", program.text(argument.site)):
                spellings = [f"{width[1]}, {wrong})" for wrong in (f"{width[2]} + 3", "0")]
                yield from _spelled("stride row width", program.span(argument.site), spellings)


def is_caught(snapshot: Snapshot, mutant: Mutant, analyzer: Analyzer) -> bool:
    span, old = mutant.span, snapshot.project.program.sources[mutant.span.path]
    source = Source(span.path, old.data[: span.start] + mutant.text.encode() + old.data[span.end :])
    project = load_project(Path(span.path), LoadContext(open_files={span.path: source}))
    assert project is not None
    first, last = (source.line_of(offset) for offset in (span.start, span.start + len(mutant.text)))
    known = {
        (diagnostic.code, diagnostic.message)
        for diagnostic in snapshot.analysis.diagnostics
        if old.line_of(diagnostic.span.start) == first
    }
    return any(
        diagnostic.code.startswith(mutant.kind.split()[0])
        and diagnostic.severity in ("error", "warning")
        and (diagnostic.code, diagnostic.message) not in known
        and diagnostic.span.path == span.path
        and source.line_of(diagnostic.span.start) <= last
        and first <= source.line_of(diagnostic.span.end)
        for diagnostic in analyzer.analyse(project.program).diagnostics
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    mutants_by_kind: dict[str, list[tuple[Snapshot, Mutant]]] = defaultdict(list)
    in_kernel: list[Callable[[Kernel, list[Launch]], Iterator[Mutant]]] = [sync, disjoint, stride]
    for snapshot in (loaded for folder in options.folders for loaded in snapshots(folder)):
        for kernel in snapshot.analysis.kernels:
            launches = snapshot.analysis.launches.get(kernel.key, [])
            mutants = [
                *(m for plant in in_kernel for m in plant(kernel, launches)),
                *launch(snapshot, kernel, launches),
            ]
            for mutant in dict.fromkeys(mutants):
                mutants_by_kind[mutant.kind].append((snapshot, mutant))
    rng = random.Random(options.seed)
    planted = Counter[str]()
    caught = Counter[str]()
    analyzers = defaultdict[Snapshot, Analyzer](Analyzer)
    for kind, places in sorted(mutants_by_kind.items()):
        for snapshot, mutant in rng.sample(places, min(options.each, len(places))):
            is_hit = is_caught(snapshot, mutant, analyzers[snapshot])
            for label in (kind.rpartition(" ")[0], kind.split()[0], "all"):
                planted[label] += 1
                caught[label] += is_hit
            if not is_hit:
                line = snapshot.project.program.sources[mutant.span.path].line_of(mutant.span.start) + 1
                print(f"missed: {kind}: {mutant.span.path}:{line}")
    for label in sorted(planted):
        print(f"{label:26}{caught[label]:5} of {planted[label]:4}  {caught[label] / planted[label]:6.1%}")


if __name__ == "__main__":
    main()

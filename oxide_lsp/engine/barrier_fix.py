"""Find the place of a missing barrier: try one at each likely place, and keep the first that the prover accepts."""

import itertools
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from oxide_analyzers.diagnostics import Fix
from oxide_analyzers.emulator.findings import DataRace
from oxide_analyzers.model.dialect import KernelToolchain, SourceDetail
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item
from oxide_analyzers.prover.problem import SafetyProperty
from oxide_analyzers.text import Derived, Source, Span
from oxide_lsp.engine import fix_trials, proving
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.proving.proofs import Proof, conditional_proof, fault_of

_MOST_TRIES = 6
_DEVICE_CRATES = {KernelToolchain.CUDA_OXIDE: "cuda_device", KernelToolchain.RUST_CUDA: "cuda_std"}


async def find(tools: Tools, snapshot: Snapshot, kernel: Kernel, proofs: Sequence[Proof]) -> Fix | None:
    """None unless the kernel has a race within a block, which one more barrier is proved to cure."""
    accesses = _racing_lines(snapshot, proofs)
    if not accesses or kernel.source_detail is not SourceDetail.WHOLE_BODY:
        return None
    async with Service(tools=tools) as trials:
        for fix in itertools.islice(_candidates(snapshot, kernel, accesses), _MOST_TRIES):
            if await _is_accepted(trials, snapshot, kernel, fix):
                return fix
    return None


def _racing_lines(snapshot: Snapshot, proofs: Sequence[Proof]) -> list[Span]:
    """The code of the two accesses of a race between threads of one block, the later one first."""
    for proof in proofs:
        fault = fault_of(proof.verdicts[SafetyProperty.RACES])
        if fault is None or not isinstance(race := fault.counterexample.finding, DataRace):
            continue
        if len({thread.block for thread in race.threads}) == 1:
            sources = snapshot.project.program.sources
            return [sources[path].code_on(line) for path, line in sorted(proof.source_lines(fault), reverse=True)]
    return []


def _candidates(snapshot: Snapshot, kernel: Kernel, accesses: Sequence[Span]) -> Iterator[Fix]:
    """Before a statement around the later access, or else after one, as at the end of a loop. Inner ones go first."""
    program = snapshot.project.program
    functions = [program.items[key] for key in snapshot.analysis.traces[kernel.key].bodies]
    tried = set()
    for access in accesses:
        for function in functions:
            if isinstance(function.source, Derived) or not function.span(function.node).holds(
                access.path, access.start
            ):
                continue
            statements = _statements_around(function.node, access)
            barrier = _barrier_in(function, kernel)
            fixes = [_before(function.source, statement, barrier) for statement in statements]
            fixes += [_after(function.source, statement, barrier) for statement in statements]
            yield from (fix for fix in fixes if fix not in tried)
            tried.update(fixes)


def _statements_around(function: Node, access: Span) -> list[Node]:
    """Innermost first. Those inside a branch are left out, where a barrier is seldom right."""
    statements: list[Node] = []
    node = function.descendant_for_byte_range(access.start, access.start + 1)
    while node is not None and node != function:
        if node.type in ("if_expression", "match_expression"):
            statements.clear()
        if node.is_named and node.parent is not None and node.parent.type == "block":
            statements.append(node)
        node = node.parent
    return statements


def _barrier_in(function: Item, kernel: Kernel) -> str:
    """Spelled as its neighbours are."""
    full_module = f"{_DEVICE_CRATES[kernel.toolchain]}::thread::"
    has_short_paths = b"thread::" in function.text.replace(full_module.encode(), b"")
    return "thread::sync_threads();" if has_short_paths else f"{full_module}sync_threads();"


def _before(source: Source, statement: Node, barrier: str) -> Fix:
    start = statement.start_byte
    title = f"Insert a barrier before line {source.line_of(start) + 1}"
    return Fix(title, ((source.span(start, start), source.own_line(start, barrier)),))


def _after(source: Source, statement: Node, barrier: str) -> Fix:
    """It goes after any comment at the end of the statement's line."""
    last_line = source.line_of(statement.end_byte)
    end = source.line_starts[last_line] + len(source.line(last_line).encode())
    line_break = source.own_line(statement.start_byte, "")
    return Fix(f"Insert a barrier after line {last_line + 1}", ((source.span(end, end), line_break + barrier),))


async def _is_accepted(trials: Service, snapshot: Snapshot, kernel: Kernel, fix: Fix) -> bool:
    try:
        trial, same_kernel = await fix_trials.compiled_with(trials, snapshot, kernel, fix)
        proofs = await proving.prove(trials.tools, trial, same_kernel, simplifies_conditions=False)
    except ToolError:  # it does not compile with a statement there
        return False
    wanted = (SafetyProperty.RACES, SafetyProperty.BARRIERS)
    return all(conditional_proof(proof.verdicts[each]) for proof in proofs for each in wanted)

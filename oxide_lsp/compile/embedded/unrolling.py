"""Carry out `#[unroll]` and `#[nounroll]` in a function's IR.

The kernel macros leave a call of a marker at the start of the loop's body. Mostly we only find that loop
and give it the metadata that LLVM's unroller obeys. But LLVM will not unroll a loop with a barrier or a
warp operation by a factor unless it can divide the trip count, so there we copy the body ourselves.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from oxide_analyzers.ptx.symbols import Name
from oxide_lsp.compile.embedded import ir

MAX_COPIES = 1024
"""cuda-oxide leaves a loop alone if unrolling would copy its body more often."""
LLVM_OPTIONS = (f"-pragma-unroll-full-max-iterations={MAX_COPIES}", "-pragma-unroll-threshold=0")
"""They give LLVM that limit, and keep it from unrolling a longer loop in part instead."""

_FULL = 0
_KEEP_ROLLED = 1
# Above the metadata of any line table.
_FIRST_METADATA_NUMBER = 5_000_000
_ENTRY_BLOCK = ""
_LABEL_LINE = re.compile(rf"^({ir.NAME}):.*\n", re.MULTILINE)
_TARGET = re.compile(rf"\blabel %({ir.NAME})")
_DEFINED_VALUE = re.compile(rf"^  %({ir.NAME}) = ", re.MULTILINE)
_LOCAL_NAME = re.compile(rf"%({ir.NAME})")
_CALL_LINE = re.compile(rf"^  (?:tail )?call void @({ir.NAME})\(.*\n", re.MULTILINE)


def requested_factor(marker: Name, constants: tuple[int | bytes | None, ...]) -> int | None:
    """What a stub asks for if it is a loop marker: 0 to unroll fully, 1 to stay rolled, or a factor."""
    if marker.last == "__nounroll_config":
        return _KEEP_ROLLED
    if marker.last not in ("__unroll_config", "__unroll_factor_config"):
        return None
    factor = (*marker.arguments, *constants)[0]
    if not isinstance(factor, int):
        raise ir.not_found("the factor of `#[unroll]`", marker.path)
    return factor if 0 <= factor <= MAX_COPIES else None


class _BasicBlocks:
    """A function's body, cut at its labels."""

    def __init__(self, body: str) -> None:
        entry, *labels_and_code = _LABEL_LINE.split(body)
        self.code = {_ENTRY_BLOCK: entry, **dict(zip(labels_and_code[::2], labels_and_code[1::2], strict=True))}

    def text(self) -> str:
        return "".join(f"{label}:\n{code}" if label else code for label, code in self.code.items())

    def successors(self) -> dict[str, list[str]]:
        successors = {label: _TARGET.findall(code) for label, code in self.code.items()}
        if not self.code[_ENTRY_BLOCK].strip():  # the first block has a label of its own
            successors[_ENTRY_BLOCK] = list(self.code)[1:2]
        return successors

    def redirect(self, blocks: Iterable[str], old_target: str, new_target: str) -> None:
        def redirected(branch: re.Match[str]) -> str:
            return f"label %{new_target}" if branch[1] == old_target else branch[0]

        for label in blocks:
            self.code[label] = _TARGET.sub(redirected, self.code[label])


def _reachable(edges: Mapping[str, list[str]], starts: Iterable[str], avoiding: str | None) -> set[str]:
    reached = set()
    waiting = list(starts)
    while waiting:
        label = waiting.pop()
        if label != avoiding and label not in reached:
            reached.add(label)
            waiting += edges[label]
    return reached


class _MarkedLoop:
    """A natural loop of the control-flow graph, by the labels of its blocks."""

    def __init__(self, header: str, latches: list[str], successors: Mapping[str, list[str]]) -> None:
        self.header = header
        self.latches = latches
        """The blocks that branch back to the header."""
        predecessors: dict[str, list[str]] = {label: [] for label in successors}
        for label, targets in successors.items():
            for target in targets:
                predecessors[target].append(label)
        members = _reachable(predecessors, latches, avoiding=header) | {header}
        self.blocks = [label for label in successors if label in members]

    @classmethod
    def around(cls, marked: str, successors: Mapping[str, list[str]]) -> "_MarkedLoop | None":
        """The loop whose body starts in the block `marked`, or None if that never repeats.

        Every iteration passes the marker, so only a block that the marker dominates is a latch. That
        tells the loop from an outer one with the same header, as in `loop { while ... }`.
        """
        live = _reachable(successors, [_ENTRY_BLOCK], avoiding=None)

        def dominated_by(label: str) -> set[str]:
            return live - _reachable(successors, [_ENTRY_BLOCK], avoiding=label)

        body = dominated_by(marked)
        targets = {target for label in body for target in successors[label]} - (body - {marked})
        regions = {target: dominated_by(target) for target in targets}
        headers = [target for target in targets if marked in regions[target]]
        if not headers:
            return None
        innermost = min(headers, key=lambda header: len(regions[header]))
        latches = [label for label in successors if label in body and innermost in successors[label]]
        return cls(innermost, latches, successors)


class Unroller:
    """Handles the marked loops of one module."""

    def __init__(self, factors: Mapping[str, int], convergent: Collection[str]) -> None:
        """`factors` has the markers, and `convergent` the functions that lead to a barrier or its like, by symbol."""
        self._factors = factors
        self._convergent = convergent
        self._loop_count = 0
        self.metadata: list[str] = []
        """What the module must have for the bodies that were returned."""

    def apply(self, body: str) -> str:
        """A function's instructions, with each marker taken out and its request carried out."""
        blocks = _BasicBlocks(body)
        while request := self._take_marker(blocks):
            marked, factor = request
            loop = _MarkedLoop.around(marked, blocks.successors())
            if loop is None:
                continue
            self._loop_count += 1
            if factor == _FULL:
                _keep_exits_apart(blocks, loop)
            if factor > 1 and self._is_convergent(blocks, loop) and not _has_values_used_outside(blocks, loop):
                self._copy_body(blocks, loop, factor)
            else:
                self._annotate(blocks, loop, factor)
        return blocks.text()

    def _take_marker(self, blocks: _BasicBlocks) -> tuple[str, int] | None:
        """Deletes the first call of a marker, and returns its block and its factor."""
        for label, code in blocks.code.items():
            for call in _CALL_LINE.finditer(code):
                if call[1] in self._factors:
                    blocks.code[label] = code[: call.start()] + code[call.end() :]
                    return label, self._factors[call[1]]
        return None

    def _is_convergent(self, blocks: _BasicBlocks, loop: _MarkedLoop) -> bool:
        return any(used in self._convergent for label in loop.blocks for used in ir.uses(blocks.code[label]))

    def _annotate(self, blocks: _BasicBlocks, loop: _MarkedLoop, factor: int) -> None:
        """LLVM reads a loop's metadata from its latch, so the loop gets one latch of its own."""
        request = f'!"llvm.loop.unroll.count", i32 {factor}'
        if factor == _FULL:
            request = '!"llvm.loop.unroll.full"'
        elif factor == _KEEP_ROLLED:
            request = '!"llvm.loop.unroll.disable"'
        number = _FIRST_METADATA_NUMBER + self._loop_count
        self.metadata.append(f"!{number} = distinct !{{!{number}, !{{{request}}}}}")
        latch = f"latch.{self._loop_count}"
        blocks.redirect(loop.latches, loop.header, latch)
        blocks.code[latch] = f"  br label %{loop.header}, !llvm.loop !{number}\n"

    def _copy_body(self, blocks: _BasicBlocks, loop: _MarkedLoop, factor: int) -> None:
        """Chains copies of the loop into one. Each keeps the exit test, so any trip count is right."""
        originals = {label: blocks.code[label] for label in loop.blocks}
        names = {*originals, *_DEFINED_VALUE.findall("".join(originals.values()))}
        header, latches = loop.header, loop.latches
        for copy in range(1, factor):
            renamed = {name: _suffixed(name, f"{self._loop_count}.{copy}") for name in names}
            for label, code in originals.items():
                blocks.code[renamed[label]] = _with_names(code, renamed)
            blocks.redirect(latches, header, renamed[loop.header])
            header = renamed[loop.header]
            latches = [renamed[latch] for latch in loop.latches]
        blocks.redirect(latches, header, loop.header)


def _suffixed(name: str, suffix: str) -> str:
    unquoted = name.strip('"')
    return f'"{unquoted}.{suffix}"'


def _with_names(code: str, renamed: Mapping[str, str]) -> str:
    return _LOCAL_NAME.sub(lambda name: f"%{renamed.get(name[1], name[1])}", code)


def _keep_exits_apart(blocks: _BasicBlocks, loop: _MarkedLoop) -> None:
    """LLVM would join the test of a `break` to the loop's own, and lose the constant trip count.

    A side effect before each test prevents that, and makes no instruction. A panic's exit is never joined.
    """

    def leaves(target: str) -> bool:
        return target not in loop.blocks and "  unreachable" not in blocks.code[target]

    exiting = [label for label in loop.blocks if any(map(leaves, _TARGET.findall(blocks.code[label])))]
    if len(exiting) > 1:
        for label in exiting:
            blocks.code[label] = "  call void @llvm.sideeffect()\n" + blocks.code[label]


def _has_values_used_outside(blocks: _BasicBlocks, loop: _MarkedLoop) -> bool:
    """rustc keeps what changes in memory, so this is rare. Code after the loop could not tell which copy to use."""
    defined = {name for label in loop.blocks for name in _DEFINED_VALUE.findall(blocks.code[label])}
    outside = blocks.code.keys() - set(loop.blocks)
    return any(name in defined for label in outside for name in _LOCAL_NAME.findall(blocks.code[label]))

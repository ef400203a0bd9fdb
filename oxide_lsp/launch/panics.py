"""What the source says on the lines where a kernel may panic."""

from collections.abc import Set

from oxide_analyzers.model.program import Program
from oxide_analyzers.syntax.panics import written_panics
from oxide_lsp.compile.result import Line


def panics_on(program: Program, lines: Set[Line]) -> dict[Line, str]:
    """The call that panics, for each of these lines that has exactly one."""
    paths = {path for path, _ in lines}
    texts: dict[Line, list[str]] = {}
    for crate in program.crates:
        for function in crate.functions:
            source = function.source
            if source.path not in paths or function.node.has_error:
                continue
            own_lines = range(source.line_of(function.node.start_byte), source.line_of(function.node.end_byte) + 1)
            if not any((source.path, line) in lines for line in own_lines):
                continue
            for start, text in written_panics(function.node).items():
                texts.setdefault((source.path, source.line_of(start)), []).append(text)
    return {line: on_line[0] for line, on_line in texts.items() if line in lines and len(set(on_line)) == 1}

"""Helpers that analyse Rust given as text, with no files and no processes.

In marked-up source, carets in a comment give the range, the severity, the rule and a part of the message of a finding
on the line above:

    thread::sync_threads();
  //^^^^^^^^^^^^^^^^^^^^^^ error sync-divergent-barrier: never arrives
"""

import re
import textwrap
from typing import NamedTuple

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.model.loading import load_program
from oxide_analyzers.model.program import CrateSpec
from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source

ROOT = "/src/main.rs"
PRELUDE = "use cuda_core::*; use cuda_device::*; use cuda_host::{RowWidth, cuda_launch, cuda_launch_async};"

CLEAR = "if let Some(cell) = out.get_mut(thread::index_1d()) { *cell = 0.0; }"
"""A body for `kernel` that is right under any 1-D launch with enough threads."""
SYNC = "thread::sync_threads();"
MACRO_ARGUMENTS = "slice(a), 4096usize, slice_mut(out)"
"""They fit the default parameters of `kernel`."""

_MARK = re.compile(r"\s*//\s*(?P<carets>\^+) (?P<severity>error|warning|info) (?P<rule>[\w-]+)(?:: (?P<message>.*))?")


# Programs


def provider(files):
    """Of parsed files, from texts by their paths."""
    parsed = {path: parse(Source(path, text.encode())) for path, text in files.items()}
    return parsed.get


def program(files, generation=None, crates=None):
    """One crate whose root is `ROOT`, unless `crates` has the specs of others."""
    return load_program(crates or [CrateSpec("main", ROOT, generation=generation)], provider(files))


def analyse(text, generation=None, **modules):
    """Each of the `modules` is a file beside the root."""
    files = {f"/src/{name}.rs": textwrap.dedent(body) for name, body in modules.items()}
    return Analyzer().analyse(program({ROOT: textwrap.dedent(text), **files}, generation))


def text_at(analysis, span):
    return analysis.program.sources[span.path].text(span.start, span.end)


# Rust to test with


def kernel(body, parameters="a: &[f32], n: usize, mut out: DisjointSlice<f32>", attributes="", items=""):
    """A kernel `k` whose body has `i`, `tid` and `bid` at hand."""
    return f"""
        {items}
        #[cuda_module] mod kernels {{ use super::*;
            #[kernel] {attributes}
            pub fn k({parameters}) {{
                let tid = thread::threadIdx_x() as usize;
                let bid = thread::blockIdx_x() as usize;
                let i = bid * thread::blockDim_x() as usize + tid;
                unsafe {{ {body} }}
            }}
        }}
    """


def config(grid, block, shared=0):
    """A `LaunchConfig`. What is no tuple is the first extent of a triple."""

    def triple(extents):
        x, y, z = extents if isinstance(extents, tuple) else (extents, 1, 1)
        return f"({x}, {y}, {z})"

    return f"LaunchConfig {{ grid_dim: {triple(grid)}, block_dim: {triple(block)}, shared_mem_bytes: {shared} }}"


def launch(grid, block, arguments="&a, n, &mut out", shared=0, length="4096", before=""):
    """A `main` that launches `k` by its method. `n` is the length of the buffers `a` and `out`."""
    return f"""
        fn main() {{
            let module = kernels::load(&context).unwrap();
            let n = {length};
            let a = DeviceBuffer::from_host(&stream, &vec![0.0f32; n]).unwrap();
            let mut out = DeviceBuffer::<f32>::zeroed(&stream, n).unwrap();
            {before}
            let config = {config(grid, block, shared)};
            unsafe {{ module.k(&stream, config, {arguments}) }}.unwrap();
        }}
    """


def macro_launch(arguments=MACRO_ARGUMENTS, fields=""):
    """A `main` that launches `k` with `cuda_launch!`, with a thread for each element of `a`, `bytes` and `out`."""
    return f"""
        fn main() {{
            let a = DeviceBuffer::<f32>::zeroed(&stream, 4096).unwrap();
            let bytes = DeviceBuffer::<u8>::zeroed(&stream, 4096).unwrap();
            let mut out = DeviceBuffer::<f32>::zeroed(&stream, 4096).unwrap();
            let config = {config(16, 256)};
            cuda_launch! {{ kernel: kernels::k, stream: s, module: m, config: config, {fields} args: [{arguments}] }}
                .unwrap();
        }}
    """


# Checks


def diagnostics(text, generation=None):
    """All the findings. It fails if there is no kernel, or anything went unchecked."""
    analysis = analyse(PRELUDE + text, generation)
    assert analysis.kernels and not analysis.unchecked, analysis.unchecked
    return analysis.diagnostics


def verdicts(text, generation=None):
    """The severity and the rule of each finding."""
    return sorted(f"{diagnostic.severity} {diagnostic.code}" for diagnostic in diagnostics(text, generation))


def finding(text, generation=None):
    """The only finding, as `severity rule: message`."""
    (diagnostic,) = diagnostics(text, generation)
    return f"{diagnostic.severity} {diagnostic.code}: {diagnostic.message}"


class _Underline(NamedTuple):
    path: str
    line: int
    columns: tuple[int, int]
    severity: str
    rule: str
    message: str


def check(text, generation=None, prelude=PRELUDE, **modules):
    """Analyses marked-up source."""
    analysis = analyse(prelude + textwrap.dedent(text), generation, **modules)
    check_marks(analysis)
    return analysis


def check_marks(analysis):
    """Fails on a missing finding, an extra one, and anything that went unchecked."""
    assert analysis.kernels and not analysis.unchecked, analysis.unchecked
    expected = sorted(mark for source in analysis.program.sources.values() for mark in _marks(source))
    actual = sorted(_underline(analysis, diagnostic) for diagnostic in analysis.diagnostics)
    assert [underline[:-1] for underline in actual] == [mark[:-1] for mark in expected], actual
    for underline, mark in zip(actual, expected, strict=True):
        assert mark.message in underline.message


def _marks(source):
    code_line = 0
    for number in range(len(source.line_starts)):
        mark = _MARK.fullmatch(source.line(number))
        if mark is None:
            code_line = number
        else:
            message = mark["message"] or ""
            yield _Underline(source.path, code_line, mark.span("carets"), mark["severity"], mark["rule"], message)


def _underline(analysis, diagnostic):
    """Of a finding's first line."""
    span = diagnostic.span
    source = analysis.program.sources[span.path]
    start = len(source.before(span.start))
    end = start + len(text_at(analysis, span).split("\n")[0])
    line = source.line_of(span.start)
    return _Underline(span.path, line, (start, end), diagnostic.severity.value, diagnostic.code, diagnostic.message)


def with_fix(files, diagnostic):
    """Texts by their paths, with a finding's quick fix applied."""
    changed = {path: text.encode() for path, text in files.items()}
    for span, new_text in sorted(diagnostic.fix.edits, reverse=True):
        data = changed[span.path]
        changed[span.path] = data[: span.start] + new_text.encode() + data[span.end :]
    return {path: data.decode() for path, data in changed.items()}


def fixed(text, generation=None):
    """A text with its one quick fix applied. The fix must clear its finding and cause no other."""
    (diagnostic,) = Analyzer().analyse(program({ROOT: text}, generation)).diagnostics
    files = with_fix({ROOT: text}, diagnostic)
    after = Analyzer().analyse(program(files, generation))
    assert not after.diagnostics and not after.unchecked, files[ROOT]
    return files[ROOT]


def has_fix(text, generation=None):
    """Whether the only finding has a quick fix."""
    (diagnostic,) = diagnostics(text, generation)
    return diagnostic.fix is not None

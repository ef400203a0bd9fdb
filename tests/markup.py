"""Rule tests are marked-up source: carets in a comment give a finding's range and message."""

import re
import textwrap

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.model.loading import load_program
from oxide_analyzers.model.program import CrateSpec
from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source

ROOT = "/src/main.rs"
PRELUDE = "use cuda_core::*; use cuda_device::*; use cuda_host::{RowWidth, cuda_launch, cuda_launch_async};"
_MARK = re.compile(r"\s*//\s*(\^+) (error|warning|info) ([\w-]+)(?:: (.*))?")


def program(files, generation=None):
    sources = {path: Source(path, text.encode()) for path, text in files.items()}
    return load_program(
        [CrateSpec("main", ROOT, generation=generation)], lambda p: sources.get(p) and parse(sources[p])
    )


def analyse(text, generation=None, **modules):
    files = {f"/src/{name}.rs": textwrap.dedent(body) for name, body in modules.items()}
    return Analyzer().analyse(program({ROOT: textwrap.dedent(text), **files}, generation))


def check(text, generation=None, prelude=PRELUDE, **modules):
    """Fails on a missing finding, an extra one, and anything that went unchecked."""
    analysis = analyse(prelude + textwrap.dedent(text), generation, **modules)
    assert analysis.kernels and not analysis.unchecked, analysis.unchecked
    expected = []
    for path, source in analysis.program.sources.items():
        marked = 0
        for number in range(len(source.line_starts)):
            mark = _MARK.fullmatch(source.line(number))
            marked = marked if mark else number
            if mark:
                expected.append(((path, marked, *mark.span(1), mark[2], mark[3]), mark[4] or ""))
    found = []
    for one in analysis.diagnostics:
        source = analysis.program.sources[one.span.path]
        line, start = source.line_of(one.span.start), len(source.before(one.span.start))
        end = start + len(source.text(one.span.start, one.span.end).split("\n")[0])
        found.append(((source.path, line, start, end, one.severity.value, one.code), one.message))
    assert sorted(key for key, _ in found) == sorted(key for key, _ in expected), found
    for (_, message), (_, wanted) in zip(sorted(found), sorted(expected), strict=True):
        assert wanted in message
    return analysis


def verdicts(text, generation=None):
    """The severity and rule of each finding."""
    analysis = analyse(PRELUDE + text, generation)
    assert analysis.kernels and not analysis.unchecked, analysis.unchecked
    return sorted(f"{one.severity} {one.code}" for one in analysis.diagnostics)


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


def launch(grid, block, arguments="&a, n, &mut out", shared=0, length="4096", before=""):
    """A `main` that launches `k`. A number is the first extent of a triple."""
    grid, block = (extent if isinstance(extent, tuple) else (extent, 1, 1) for extent in (grid, block))
    triple = "({}, {}, {})".format
    return f"""
        fn main() {{
            let module = kernels::load(&context).unwrap();
            let n = {length};
            let a = DeviceBuffer::from_host(&stream, &vec![0.0f32; n]).unwrap();
            let mut out = DeviceBuffer::<f32>::zeroed(&stream, n).unwrap();
            {before}
            let config = LaunchConfig {{
                grid_dim: {triple(*grid)}, block_dim: {triple(*block)}, shared_mem_bytes: {shared}
            }};
            unsafe {{ module.k(&stream, config, {arguments}) }}.unwrap();
        }}
    """


def fixed(text, generation=None):
    """A text with its one quick fix applied. The fix must clear its finding and cause no other."""
    (found,) = Analyzer().analyse(program({ROOT: text}, generation)).diagnostics
    data = text.encode()
    for span, new in sorted(found.fix.edits, reverse=True):
        data = data[: span.start] + new.encode() + data[span.end :]
    after = Analyzer().analyse(program({ROOT: data.decode()}, generation))
    assert not after.diagnostics and not after.unchecked, data.decode()
    return data.decode()

import random

import pytest
from lsprotocol import types

from oxide_analyzers.syntax import cpp, cpp_sketch
from oxide_analyzers.text import Source
from oxide_lsp.features import batch
from tests.cli.test_commands import oxide
from tests.compile.projects import write
from tests.server.conftest import eventually
from tests.server.test_proofs import verdict

HOST, SCRIPT, KERNELS = "src/main.rs", "build.rs", "kernels/blend.cu"
LISTED = '.source_files(["kernels/blend.cu"])'
COMPUTED = """
use baracuda_forge::KernelBuilder;
const NAMES: [&str; 2] = ["blend", "wide"];
fn main() {
    let root = std::path::PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let extra = root.join("extra");
    let mut builder = KernelBuilder::new()
        .source_files(NAMES.iter().map(|name| format!("kernels/{name}.cu")))
        .source_dir(&extra)
        .exclude(&["*_old.cu", "tests/*", "?.cu"])
        .include_path(root.join("include"))
        .with_compute_override("wi*", 90);
    if cfg!(feature = "fast") {
        builder = builder.arg("--use_fast_math");
    } else {
        builder = builder.args(vec!["-DA", "-DB"]).compute_cap(86);
    }
    std::process::Command::new("true").arg("-DNO").status().unwrap();
    builder.build_lib("x").unwrap();
}
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (HOST, ".arg(&share)", "", "error launch-arguments: these are 4 values, but `blend` takes 5"),
        (HOST, "LENGTH as i32", "LENGTH as usize", "warning launch-arguments: this is a `usize`, but `count`"),
        (HOST, ".arg(&share).arg(&count)", ".arg(&count).arg(&share)", "error launch-arguments: this is a `i32`"),
        (HOST, "block(256u32)", "block((256u32, 8u32))", "error launch-limits"),
        (HOST, ".grid(LENGTH.div_ceil(256) as u32)", "", "error launch-coverage: this launch has 256 threads"),
        (HOST, "block(256u32)", "block((256u32, 2u32))", "error launch-rank"),
        (KERNELS, "void blend", "void __launch_bounds__(128) blend", "error launch-bounds"),
        (SCRIPT, "blend.cu", "blends.cu", "error forge-missing-source: `kernels/blends.cu` does not exist"),
        (SCRIPT, LISTED, '.source_glob("**/*.cu")', "error forge-same-name: `kernels/blend.cu` and `other/blend.cu`"),
        (
            SCRIPT,
            LISTED,
            ".source_files(found())",
            "info forge-computed: only running this script would tell what `found",
        ),
    ],
)
def test_a_planted_mistake_is_caught(copy, file, old, new, expected):
    project = copy("baracuda")
    write(project.folder, {"other/blend.cu": ""})
    assert project.findings() == []
    project.replace(file, old, new)
    assert any(one.startswith(expected) for one in project.findings()), project.findings()


def test_sources_flags_and_architectures(copy):
    folder = copy("baracuda").folder
    names = ("kernels/wide.cu", "extra/a.cu", "extra/deep/b.cu", "extra/c_old.cu", "extra/tests/d.cu")
    write(folder, {SCRIPT: COMPUTED, **dict.fromkeys(names, "")})
    found = batch.snapshot_of(folder / HOST).project.cuda
    arches = {"extra/a.cu": "sm_86", "extra/deep/b.cu": "sm_86", KERNELS: "sm_86", "kernels/wide.cu": "sm_90a"}
    assert {path: one.question.build.arch for path, one in found.items()} == {
        f"{folder}/{n}": arch for n, arch in arches.items()
    }
    assert {(one.question.build.flags, one.question.build.is_exact) for one in found.values()} == {
        ((f"-I{folder}/include", "-DA", "-DB"), True)
    }


def test_a_computed_list_comes_from_the_setting(copy):
    project = copy("baracuda")
    project.replace(SCRIPT, LISTED, ".source_files(found())")
    write(project.folder, {"oxide-lsp.toml": '[cuda]\nsources = ["kernels/*.cu"]'})
    assert project.findings() == [] and batch.check([project.folder], compile_=False).kernels == 1


async def test_in_an_editor(copy, start):
    project, editor = copy("baracuda"), await start({"trusted": True, "settings": {"run": {"on": "cpu"}}})
    host, kernels = (editor.open(project.text(name), name) for name in (HOST, KERNELS))
    shown = await kernels.settled("blend(const")
    assert ".entry blend(" in shown and "sm_80" in shown and "registers" in shown
    assert "st.global" in await kernels.hover("mixed[i]")
    assert await eventually(lambda: verdict(kernels)) == "✓ proved"
    found = await editor.client.text_document_definition_async(
        types.DefinitionParams(host.id, host.range('"blend")').start)
    )
    assert (found.uri, found.range.start) == (kernels.uri, kernels.range("blend(const").start)
    assert (await kernels.execute("oxide.run"))["summaries"]["mixed"]["shape"] == [1000]
    given = {"first": [4, 0], "second": [8, 4], "mixed": "zeros:2", "share": 0.25, "count": 2}
    assert (await kernels.execute("oxide.run", args=given))["outputs"] == {"mixed": [7, 3]}

    kernels.replace("mixed[i] =", "mixed[i / 2] =")
    assert (await kernels.diagnostics("race-conflict"))[0].range.start == kernels.range("mixed[i /").start
    kernels.replace("- share", "- shore")
    (error,) = await kernels.diagnostics("cuda")
    assert error.range.start.line == kernels.range("shore").start.line and '"shore" is undefined' in error.message


async def test_a_header_is_followed_and_host_code_does_no_harm(copy, start):
    project = copy("baracuda")
    write(project.folder, {"kernels/rest.cuh": "#define REST 1234.5f\n"})
    text = '#include <cuda_runtime.h>\n#include "rest.cuh"\n' + project.text(KERNELS).replace("FULL_WEIGHT -", "REST -")
    kernels = (await start()).open(text + "void host() { blend<<<1, 1>>>(0, 0, 0, 0, 0); }\n", KERNELS)
    assert "0f449A5000" in await kernels.settled("blend(const")
    write(project.folder, {"kernels/rest.cuh": "#define REST 3.0f\n"})
    assert "0f40400000" in await kernels.settled("blend(const") and not await kernels.pull()


def test_any_text_gives_a_sketch_that_parses(copy):
    rng, words = random.Random(3), copy("baracuda").text(KERNELS).replace("(", " ( ").replace(";", " ; ").split(" ")
    more = [
        "{",
        "}",
        "for (;;)",
        "type",
        "self",
        "int é = 1;",
        "i++",
        "&",
        "[",
        "]",
        "else",
        "template <int N>",
        "0x1f",
    ]
    for _ in range(300):
        changed = list(words)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(changed))
            changed[at : at + rng.randint(0, 2)] = rng.choices([*words, *more], k=rng.randint(0, 2))
        source = Source("a.cu", " ".join(changed).encode())
        made = cpp_sketch.sketch(source, [cpp_sketch.as_written(text) for text in cpp.written_kernels(source)])
        assert not made.tree.root_node.has_error, (" ".join(changed), made.source.data)


def test_a_saved_run_of_cuda_cpp_is_a_test(copy):
    project = copy("baracuda")
    given = ["--arg=second=ones:1000", "--on=cpu", "--save=whole", "--expect"]
    assert oxide("run", project.folder / KERNELS, *given).returncode == 0
    assert oxide("test", project.folder / KERNELS, "--on=cpu").returncode == 0
    project.replace(SCRIPT, "1.0f", "2.0f")
    assert oxide("test", project.folder, "--on=cpu").returncode == 1


DOUBLING = "let a0 = [];" + "".join(f"let a{n + 1} = [a{n}, a{n}];" for n in range(40))


@pytest.mark.parametrize(
    ("before", "listed"),
    [
        ("", '[format!("kernels/{:02}.cu", 1)]'),
        ("", '[Generated::new("x")]'),
        ('let mut all = vec!["x.cu"];', "all"),
        ("const A: &str = B; const B: &str = A;", "[A]"),
        (DOUBLING, "a40"),
    ],
)
def test_what_is_not_plain_is_computed_and_never_missing(copy, before, listed):
    project = copy("baracuda")
    project.replace(SCRIPT, "fn main() {", f"fn main() {{ {before}")
    project.replace(SCRIPT, LISTED, f".source_files({listed})")
    assert [one.partition(":")[0] for one in project.findings()] == ["info forge-computed"]


@pytest.mark.parametrize("rest", ["for (int j = i + 256; j < count; j += 256) mixed[j] = 0;", "int n = fill(mixed);"])
def test_stores_that_the_sketch_cannot_see_may_cover_the_rest(copy, rest):
    project = copy("baracuda")
    project.replace(HOST, "LENGTH.div_ceil(256) as u32", "1u32")
    project.replace(KERNELS, "second[i];", f"second[i]; {rest}")
    assert project.findings() == []

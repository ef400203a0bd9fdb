"""Kernels that only a compiler finds: in headers, made by macros, and templates. Also files that no script lists."""

import json
import re

import pytest
from lsprotocol import types

from oxide_lsp.compile.cuda_cpp import compilers
from oxide_lsp.engine.service import Service
from oxide_lsp.features import batch
from oxide_lsp.workspace.loading import LoadContext
from tests.cli.test_commands import oxide
from tests.compile.projects import manifest, write
from tests.server.conftest import eventually

HOST, SCRIPT, KERNELS = "src/main.rs", "build.rs", "kernels/blend.cu"

HEADER = """\
#pragma once
typedef float real;
struct Window { int bounds[2]; const real *weights; };

__device__ inline real halved(real value) {
    return value * 0.5f;
}

extern "C" __global__ void halve(const real *input, real *output, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) output[i] = halved(input[i]);
}

namespace ops { namespace {
template <typename T, int Factor>
__global__ void scale(T *values, Window window) {
    int i = threadIdx.x;
    if (i >= window.bounds[0] && i < window.bounds[1]) values[i] = T(Factor * window.weights[i]);
}
} }

#define FILL(suffix, T) \\
    extern "C" __global__ void fill_##suffix(T *output, T value, unsigned count) { \\
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x; /* é */ \\
        if (i < count) output[i] = value; \\
    }
"""
UNIT = """\
// Its header is in ../include, which nothing says.
#include "opérations.cuh"

FILL(f32, float)
FILL(i16,
     short)
namespace ops { namespace {
template __global__ void scale<float, 2>(float *, Window);
template __global__ void scale<long long, 3>(long long *, Window);
} }
extern "C" __device__ void keep(void **table) {
    table[0] = (void *)ops::scale<float, 2>;
    table[1] = (void *)ops::scale<long long, 3>;
}
"""
FILES = {"include/opérations.cuh": HEADER, "src/unit.cu": UNIT}


@pytest.fixture
def unit(tmp_path):
    """A loose file, in the folder that `start` serves."""
    write(tmp_path / "my wörkspace", FILES)
    return tmp_path / "my wörkspace/src/unit.cu"


def entries(printed):
    return re.findall(r"\.entry ([\w$]+)", printed)


def outputs(file, kernel, *arguments, **values):
    given = [f"--arg={name.replace('__', '.')}={value}" for name, value in values.items()]
    done = oxide("run", file, f"--kernel={kernel}", "--on=cpu", "--format=json", *arguments, *given)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["outputs"]


def checked(folder, compile_=True):
    report = batch.check([folder], compile_)
    findings = [f"{each.severity} {each.code}: {each.message}" for each in report.diagnostics]
    return report.kernel_count, findings, [note.message for note in report.notes]


# The command line


def test_they_are_counted_and_printed(unit):
    assert checked(unit) == ("4 kernels", [], [])
    assert len(entries(oxide("ptx", unit).stdout)) == 5
    both = entries(oxide("ptx", unit, "--kernel", "ops::scale").stdout)
    shown = oxide("ptx", unit, "--kernel", "scale<long long,3>", "--source").stdout
    (wide,) = entries(shown)
    assert len(both) == 2 and wide in both and "5scaleIxLi3E" in wide
    assert "rations.cuh:18: if (i >= window.bounds[0]" in shown
    assert entries(oxide("ptx", unit, "--kernel", wide).stdout) == [wide]
    refused = oxide("ptx", unit, "--kernel", "scale<int, 2>")
    assert refused.returncode == 2 and "ops::scale<float, 2>" in refused.stderr


def test_they_run_with_the_compilers_names_and_types(unit):
    assert outputs(unit, "halve", input="[3, 5]", output="zeros:2", count=2) == {"output": [1.5, 2.5]}
    assert outputs(unit, "fill_i16", output="zeros:3", value=-7, count=2) == {"output": [-7, -7, 0]}
    window = {"window__bounds": "[1, 3]", "window__weights": "[9, 0.5, 1e10]"}
    saving = ("--block=4", "--save=wide", "--expect")
    scaled = outputs(unit, "scale<long long, 3>", *saving, values="zeros:3", **window)
    assert scaled == {"values": [0, 1, 30000001024]}
    assert oxide("test", unit, "--on=cpu").stdout.endswith("1 of 1 passed\n")


def test_an_unlisted_file_is_proved_without_launches(unit):
    header = unit.parent.parent / "include/opérations.cuh"
    header.write_text(HEADER.replace("output[i] = halved", "output[i / 2] = halved"))
    (kernel,) = json.loads(oxide("prove", unit, "--kernel=halve", "--format=json").stdout)["kernels"]
    assert list(kernel["races"]["witness"]["args"]) == ["p2"]
    assert {(place["file"], place["line"]) for place in kernel["races"]["places"]} == {(str(header), 11)}


def test_nothing_is_compiled_without_leave_and_that_is_said(unit):
    done = oxide("check", unit, "--no-compile", PATH="")
    assert done.returncode == 0 and "unit.cu:1:1: kernels may be missing: only a compiler" in done.stdout
    assert done.stdout.endswith("\nkernels may be missing: 0 errors, 0 warnings\n")


def test_an_error_that_may_come_from_flags_is_a_status(unit):
    unit.write_text(UNIT + "__global__ void tiled(int *out) { *out = tile_size; }\n")
    count, findings, notes = checked(unit)
    assert (count, findings) == ("1 kernel, more may be missing", [])
    assert len(notes) == 2 and all('"tile_size" is undefined' in note for note in notes)
    write(unit.parent, {"oxide-lsp.toml": '[cuda]\nflags = ["-I", "../include"]'})
    assert checked(unit)[1] == ['error cuda: identifier "tile_size" is undefined']


def test_a_file_that_is_not_utf8_fails_no_check(unit):
    unit.write_bytes(b"// \xe9\n")
    done = oxide("check", unit)
    assert done.returncode == 0 and "not valid UTF-8" in done.stdout and "0 kernels" not in done.stdout


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("#define KERNEL __global__ void\nKERNEL\nplain(int *out) { *out = 1; }", {"plain": ["out"]}),
        ("#define NAME real\n__global__ void NAME(int *out) { *out = 1; }", {"real": ["out"]}),
        ("#define ALL int *out, int n\n__global__ void many(ALL) { *out = n; }", {"many": ["out", "n"]}),
        (
            "#define HEAD(n) __global__ void n##_k\nHEAD(a)(int *out) {\n#pragma unroll\nfor (;;) *out = 1; }",
            {"a_k": ["out"]},
        ),
        ('#define SIZE 4\n#include "body.inc"', {"fill4": ["out"]}),
    ],
)
async def test_macros_anywhere_in_a_head(tmp_path, text, names):
    body = "#define GLUE(a, b) a##b\n#define NAMED(a, b) GLUE(a, b)\n__global__ void NAMED(fill, SIZE)(int *out) {}\n"
    write(tmp_path, {"unit.cu": text + "\n", "body.inc": body})
    async with Service() as service:
        snapshot = await service.compiled(await service.analyse(tmp_path / "unit.cu", LoadContext()))
    kernels = snapshot.kernels_in(f"{tmp_path}/unit.cu")
    assert {kernel.name: kernel.parameter_names for kernel in kernels} == names
    assert all(len(snapshot.entries(kernel)) == 1 for kernel in kernels)


async def test_specialisations_in_a_header_are_each_shown(tmp_path, start):
    header = "template <class T> __global__ void one(T *out);\n"
    header += "".join(f"template <> __global__ void one<{T}>({T} *out) {{ *out = 1; }}\n" for T in ("int", "float"))
    write(tmp_path, {"one.cuh": header, "unit.cu": '#include "one.cuh"'})
    document = (await start()).open('#include "../one.cuh"', "unit.cu")
    await document.settled("#include")
    lenses = {lens.command.title: lens.command.arguments[0] for lens in await document.lenses()}
    assert list(lenses) == ["Run one<int>", "PTX of one<int>", "Run one<float>", "PTX of one<float>"]
    ran = await document.execute("oxide.run", **lenses["Run one<float>"], on="cpu")
    assert ran["summaries"]["out"]["type"] == "float32"
    assert len(entries(oxide("ptx", tmp_path / "unit.cu").stdout)) == 2


def test_namesakes_are_told_apart(tmp_path):
    write(
        tmp_path,
        {
            "unit.cu": """
            #define STORE(space, value) namespace space { __global__ void store(int *out) { *out = value; } }
            STORE(low, 1)
            STORE(high, 2)
            """
        },
    )
    assert outputs(tmp_path / "unit.cu", "high::store", out="zeros:1") == {"out": [2]}
    refused = oxide("ptx", tmp_path / "unit.cu", "--kernel=store")
    assert refused.returncode == 2 and "(low::store)" in refused.stderr and "(high::store)" in refused.stderr


def test_instances_that_host_code_launches_are_there_or_missed(tmp_path):
    text = "template <class T> __global__ void zero(T *out) { *out = 0; }\nvoid run(int *out) { zero<<<1, 1>>>(out); }"
    write(tmp_path, {"zero.cuh": text, "unit.cu": '#include "zero.cuh"'})
    count, _, notes = checked(tmp_path / "unit.cu")
    if compilers.compiler() == compilers.NVCC:
        assert (count, notes) == ("1 kernel", [])
    else:
        assert count == "kernels may be missing" and "install nvcc" in notes[0]


# Packages


def test_a_computed_list_lends_its_flags(tmp_path):
    script = """
    fn main() {
        let mut builder = baracuda_forge::KernelBuilder::new().source_files(sources()).arg("-DBASE=40").compute_cap(86);
        if cfg!(any(feature = "extra", feature = "all")) {
            builder = builder.arg("-DMORE=2");
            for file in &["kernels/extra.cu", "kernels/other.cu"] {
                builder = builder.source_files([*file]);
            }
        }
        builder.build_lib("x").unwrap();
    }
    """
    kernel = "#include <tiles/size.h>\n__global__ void put(int *out) { *out = SIZE + %s; }"
    files = {"kernels/plain.cu": kernel % "BASE", "kernels/extra.cu": kernel % "BASE + MORE", "kernels/other.cu": ""}
    files |= {"Cargo.toml": manifest("app", "[features]\nextra = []\nall = []"), "build.rs": script, "src/lib.rs": ""}
    write(tmp_path, {**files, "vendor/deep/down/tiles/size.h": "#define SIZE 100"})
    assert ".target sm_86" in oxide("ptx", tmp_path / "kernels/plain.cu").stdout
    assert outputs(tmp_path / "kernels/plain.cu", "put", out="zeros:1") == {"out": [140]}
    assert outputs(tmp_path / "kernels/extra.cu", "put", out="zeros:1") == {"out": [142]}


def moved_to_a_header(project):
    write(project.folder, {"kernels/blend.cuh": project.text(KERNELS), KERNELS: '#include "blend.cuh"\n'})


def made_by_a_macro(project):
    kernel = project.text(KERNELS).partition("\n\n")[2].replace("blend(", "bl##rest_of_name(").replace("float", "T")
    macro = " \\\n".join(["#define BLEND(rest_of_name, T)", *kernel.splitlines()])
    write(project.folder, {KERNELS: f"{macro}\nBLEND(end, float)\n"})


@pytest.mark.parametrize("hide", [moved_to_a_header, made_by_a_macro])
def test_their_launches_are_judged(copy, hide):
    project = copy("baracuda")
    project.replace(KERNELS, "void blend", "void __launch_bounds__(128 * 2) blend")
    hide(project)
    host = project.text(HOST)
    mistakes = [
        ("", "", []),
        (".arg(&share).arg(&count)", ".arg(&count).arg(&share)", ["launch-arguments"]),
        (".grid(LENGTH.div_ceil(256) as u32)", "", ["launch-coverage"]),
        ("block(256u32)", "block(512u32)", ["launch-bounds"]),
    ]
    for old, new, codes in mistakes:
        (project.folder / HOST).write_text(host.replace(old, new))
        assert [each.code for each in batch.check([project.folder / HOST], compile_=True).diagnostics] == codes


def shared_by_two_files(project):
    moved_to_a_header(project)
    write(project.folder, {"kernels/copy.cu": project.text(KERNELS)})
    project.replace(SCRIPT, '"kernels/blend.cu"', '"kernels/blend.cu", "kernels/copy.cu"')


def test_a_launch_is_tied_to_a_header_that_two_files_include(copy):
    project = copy("baracuda")
    shared_by_two_files(project)
    project.replace(HOST, ".arg(&share)", "")
    count, findings, _ = checked(project.folder)
    assert count == "2 kernels" and [finding.partition(":")[0] for finding in findings] == ["error launch-arguments"]


async def test_a_header_shows_the_kernel_of_the_file_that_is_compiled(copy):
    project = copy("baracuda")
    shared_by_two_files(project)
    write(project.folder, {HOST: "fn main() {}"})
    async with Service() as service:
        for file in (project.folder / KERNELS, project.folder / "kernels/copy.cu"):
            snapshot = await service.compiled(await service.analyse(file, LoadContext()))
            (kernel,) = snapshot.kernels_in(f"{project.folder}/kernels/blend.cuh")
            assert snapshot.home_of(kernel) == str(file) and snapshot.entries(kernel)


def test_a_listed_files_header_kernel_is_proved_with_its_launch(copy):
    project = copy("baracuda")
    moved_to_a_header(project)
    assert oxide("prove", project.folder / KERNELS).returncode == 0
    project.replace("kernels/blend.cuh", "mixed[i] =", "mixed[i / 2] =")
    done = oxide("prove", project.folder / KERNELS)
    assert done.returncode == 1 and "blend.cuh:7" in done.stdout and "`mixed[" in done.stdout


# Editors


async def lens_lines(document):
    """The line of each kernel that has lenses."""
    lenses = [lens for lens in await document.lenses() if lens.command.command == "oxide.run"]
    labels = ((lens.command.arguments[0]["kernel"], lens.range.start.line) for lens in lenses)
    return {label: line for label, line in labels if not label.startswith("_Z")}


def with_refresh():
    lenses = types.CodeLensWorkspaceClientCapabilities(refresh_support=True)
    return types.ClientCapabilities(workspace=types.WorkspaceClientCapabilities(code_lens=lenses))


async def started_with_refresh(start):
    """Lenses then come at once, without waiting for the compiler."""
    editor = await start(capabilities=with_refresh())
    editor.client.protocol.fm.features[types.WORKSPACE_CODE_LENS_REFRESH] = lambda params: None
    return editor


async def test_in_an_editor_they_stay_through_edits(unit, start):
    editor = await started_with_refresh(start)
    document = editor.open(UNIT, "src/unit.cu")
    lines = {"halve": 1, "fill_f32": 3, "fill_i16": 4, "scale": 7}
    assert await eventually(lambda: lens_lines(document)) == lines
    assert ".entry halve(" in await document.settled("#include")
    assert "`ops::scale<float, 2>`" in await document.settled("scale<float")
    assert "st.global.f32" in await document.settled("FILL(f32")
    ran = await document.execute("oxide.run", kernel="fill_f32", on="cpu", args={"output": "zeros:2", "count": 2})
    assert ran["outputs"] == {"output": [2, 2]}

    document.replace("FILL(f32, float)", "\nFILL(f32, double)")
    moved = {"halve": 1, "fill_f32": 4, "fill_i16": 5, "scale": 8}
    while "being compiled" in (shown := await document.hover("FILL(f32")):
        assert shown.startswith("**Out of date") and await lens_lines(document) == moved
    assert "st.global.f64" in shown and await lens_lines(document) == moved

    document.replace("short)", "short")
    assert "has no PTX" in await document.settled("FILL(f32")
    assert await lens_lines(document) == moved and not await document.pull()


async def test_an_open_header_is_compiled_as_it_is_typed(unit, start):
    editor = await started_with_refresh(start)
    header = editor.open(HEADER, "include/opérations.cuh")
    assert await eventually(lambda: lens_lines(header)) == {"halve": 8, "scale": 15}
    await header.settled("halve(const")
    assert "0f3F000000" in await header.hover("return value")
    header.replace("value * 0.5f", "value\n        * 0.25f")
    assert await lens_lines(header) == {"halve": 9, "scale": 16}
    assert "0f3E800000" in await header.settled("halve(const")
    header.replace("output[i] = halved", "output[i / 2] = halved")
    (race,) = await header.diagnostics("race-conflict")
    assert race.range.start.line == header.range("output[i / 2]").start.line


async def test_an_untrusted_workspace_says_what_it_lacks(unit, start):
    document = (await start({"trusted": False})).open(UNIT, "src/unit.cu")
    (lens,) = await eventually(document.lenses)
    assert lens.command.title.startswith("kernels may be missing")
    assert (await document.hover("// Its")).startswith("Kernels may be missing") and not await document.pull()

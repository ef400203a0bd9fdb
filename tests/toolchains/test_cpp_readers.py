"""Our readers of C++ text, of symbols and of debug information."""

import random
import re

import pytest

from oxide_analyzers.ptx import dwarf, parser
from oxide_analyzers.syntax import cpp, cpp_sketch
from oxide_analyzers.text import Source
from oxide_lsp.compile.cuda_cpp import compilers, parameters, symbols
from oxide_lsp.compile.cuda_cpp.staging import CudaJob
from oxide_lsp.workspace import cuda_kernels
from oxide_lsp.workspace.cuda_headers import Headers
from oxide_lsp.workspace.forge import CudaBuild
from oxide_lsp.workspace.questions import CompiledEntry, CudaAnswer, CudaQuestion
from tests.toolchains.test_cuda_kernels import HEADER

DISTRACTIONS = [
    "// __global__ void commented(int *a) {}\n",
    "/* } __global__ void commented(int *a) {\n */",
    'const char *text = "__global__ void quoted() { \\" ";',
    'const char *raw = R"x(")\n__global__ void quoted() {})x";',
    "\n#define MADE(n) /* a \\\n b */ \\\n __global__ void n() { \\\n }\n",
    "__global__ void declared(int *a);",
    "char brace = '{'; int large = 1'000'000;",
    "\nCALL(a, (b))\n",
    "void host(int a) { if (a) { launched<<<1, 1>>>(a); } }",
]
HEADS = [
    "__global__ void {}(int *a)",
    'extern "C" __global__\nvoid\n{} (int *a)',
    "template <class T, int N = (1 > 2)> static __global__ void __launch_bounds__(64, 2) {}(T *a) noexcept",
    "template <> __global__ void {}<float, 2>(float *a)",
    "__global__ void BOUNDS(4) space::{}(/* ) */ int *a)",
]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_written_kernels_are_found_among_anything(ending):
    rng = random.Random(5)
    for _ in range(200):
        names = [f"kernel{number}" for number in range(rng.randint(0, 3))]
        pieces = []
        for name in names:
            pieces += [*rng.sample(DISTRACTIONS, 3), rng.choice(HEADS).format(name) + " { if (a) { a[0] = '}'; } }"]
        source = Source("a.cu", " ".join([*pieces, *rng.sample(DISTRACTIONS, 2)]).replace("\n", ending).encode())
        kernels = cpp.written_kernels(source)
        assert [kernel.name for kernel in kernels] == names, source.data
        assert all(source.data[: kernel.end].endswith(b"'}'; } }") for kernel in kernels)
        assert all([parameter.name for parameter in cpp_sketch.parameters(kernel)] == ["a"] for kernel in kernels)


def question(text):
    return CudaQuestion(Source("/a.cu", text.encode()), Headers((), (), (), {}, ()), CudaBuild(None, ()), None, 1)


def test_any_edit_leaves_an_earlier_answer_usable():
    text = HEADER + "FILL(f32, float)\n"
    entries = (
        CompiledEntry("halve", "halve", "halve", ("/a.cu", 8), 3, None),
        CompiledEntry("_Z5scale", "scale", "ops::scale<float, 2>", ("/a.cu", 15), 2, None),
        CompiledEntry("fill_f32", "fill_f32", "fill_f32", ("/a.cu", 26), 3, None, Source("", b"")),
        CompiledEntry("_Z4sort", "sort", "cub::sort<int>", None, 1, 128),
    )
    answer = CudaAnswer(question(text), entries)
    rng = random.Random(7)
    for _ in range(300):
        start = rng.randrange(len(text))
        typed = rng.choice(["", "\n", "(", ")", "{", "}", '"', "/*", "#", "é", ";"])
        edited = question(text[:start] + typed + text[start + rng.choice([0, 1, 5, 400]) :])
        kernels = [kernel for kernel, _ in cuda_kernels.kernels_of(edited, answer)]
        sketch = cpp_sketch.sketch(edited.source, kernels)
        assert not sketch.tree.root_node.has_error, edited.source.data
        assert len(sketch.declarations.items) == len(kernels)
        assert all(0 <= kernel.name_span.start <= kernel.name_span.end <= len(edited.source.data) for kernel in kernels)


NUMBERS = {"char": "i8", "unsigned short": "u16", "int": "i32", "size_t": "u64", "float": "f32", "double": "f64"}


def test_random_structs_have_the_compilers_layout():
    """A table of each struct's offsets, which the compiler fills in, is the oracle for the debug information."""
    rng = random.Random(11)
    text = ""
    expected = {}
    for number in range(20):
        types = rng.choices(list(NUMBERS), k=rng.randint(1, 5))
        extents = [rng.choice(["", "", "[3]", "[2][70]"]) for _ in types]
        members = "".join(f"{type_} m{at}{extents[at]}; " for at, type_ in enumerate(types))
        offsets = ", ".join(f"offsetof(S{number}, m{at}) + 1" for at in range(len(types)))
        text += f"struct S{number} {{ {members} }}; __device__ int offsets{number}[] = {{ {offsets} }};\n"
        text += f'typedef const S{number} T{number}; extern "C" __global__ void k{number}(T{number} s) {{}}\n'
        expected[number] = [(f"s.m{at}", NUMBERS[type_]) for at, type_ in enumerate(types)]
    text = "#define offsetof(S, member) __INTADDR__(&((S *)0)->member)\n" + text
    ptx = compilers.with_nvrtc(CudaJob(Source("/a.cu", text.encode()), "sm_80", ("-G",)))
    functions = dwarf.functions(ptx)
    module = parser.parse(ptx)
    for number, members in expected.items():
        (parameter,) = parameters.typed(module.functions[f"k{number}"].parameters, functions[f"k{number}"], [])
        assert [(part.name, part.element.fields[0].type) for part in parameter.parts] == members
        stored = bytes(map(int, re.findall(r"\d+", module.variables[f"offsets{number}"].initializer)))
        offsets = [int.from_bytes(stored[at : at + 4], "little") - 1 for at in range(0, len(stored), 4)]
        assert [part.offset for part in parameter.parts] == offsets


def test_damaged_debug_information_is_refused_or_read():
    ptx = compilers.with_nvrtc(CudaJob(Source("/a.cu", HEADER.encode()), "sm_80", ("-G",)))
    rows = list(re.finditer(r"\.b8 \d+\n", ptx))
    assert "halve" in dwarf.functions(ptx)
    rng = random.Random(13)
    refusals = 0
    for row in rng.sample(rows, 100):
        try:
            dwarf.functions(ptx[: row.start()] + f".b8 {rng.randrange(256)}\n" + ptx[row.end() :])
        except dwarf.DwarfError:
            refusals += 1
    assert refusals > 0


@pytest.mark.parametrize(
    ("symbol", "full_name"),
    [
        ("plain", "plain"),
        ("_Z3addPf", "add"),
        ("_ZN2v234_GLOBAL__N__a46c571e_4_a_cu_fill_k5scaleIfLi2EEEvPT_", "v2::scale<float, 2>"),
        ("_ZN32_INTERNAL_a46c571e_4_a_cu_fill_k4zeroEPi", "zero"),
        ("_Z5applyIPFifEEvT_", "apply<int (*)(float)>"),
    ],
)
def test_symbols_as_programmers_write_them(symbol, full_name):
    assert symbols.full_name(symbols.with_stable_names(symbol)) == full_name
    assert symbols.is_named(symbols.function_name(full_name), full_name)

"""Launches through a project's own macros and functions. Findings and fixes belong on the caller's text."""

import textwrap

import pytest

from oxide_analyzers.analysis import Analyzer
from oxide_analyzers.model.program import CrateSpec
from tests.markup import CLEAR, PRELUDE, ROOT, check_marks, config, program, text_at, with_fix

LIBRARY = "/gpu/src/lib.rs"
KERNELS = f"""
    {PRELUDE}
    #[kernel] pub fn clear(mut out: DisjointSlice<f32>) {{ {CLEAR} }}
    #[kernel] pub fn other(mut out: DisjointSlice<f32>) {{ {CLEAR} }}
"""
MACROS = """
    #[macro_export] macro_rules! forward { ($($field:tt)*) => { unsafe { cuda_host::cuda_launch! { $($field)* } } } }
    #[macro_export] macro_rules! run {
        ($kernel:path, $config:expr, $($argument:expr),*) => {
            $crate::forward! { kernel: $kernel, config: $config, args: [$($argument),*] }.unwrap()
        };
    }
    #[macro_export] macro_rules! run_clear {
        ($config:expr, $out:expr) => { $crate::run!($crate::clear, $config, slice_mut($out)) };
    }
"""
FUNCTIONS = f"""
    pub fn grid_of(blocks: u32) -> LaunchConfig {{ {config("blocks", 256)} }}
    pub fn start(config: LaunchConfig, out: &mut DeviceBuffer<f32>) -> Result<(), Error> {{
        cuda_launch! {{ kernel: clear, config: config, args: [slice_mut(out)] }}
    }}
    pub struct Gpu;
    impl Gpu {{
        pub fn clear_all(&self, blocks: u32, out: &mut DeviceBuffer<f32>) {{ start(grid_of(blocks), out).unwrap() }}
    }}
"""
in_both_layouts = pytest.mark.parametrize("is_one_crate", [True, False], ids=["one crate", "two crates"])


class Project:
    """A `main` with a buffer `out` of 1000 elements, and the kernels and wrappers beside it or in a library."""

    def __init__(self, body, wrappers, is_one_crate):
        main = f"fn main() {{\nlet mut out = DeviceBuffer::<f32>::zeroed(&s, 1000).unwrap();{textwrap.dedent(body)}\n}}"
        if is_one_crate:
            self.files = {ROOT: KERNELS + wrappers + main}
            self.crates = [CrateSpec("main", ROOT)]
        else:
            self.files = {LIBRARY: KERNELS + wrappers, ROOT: f"{PRELUDE} use gpu::*; {main}"}
            self.crates = [CrateSpec("gpu", LIBRARY), CrateSpec("main", ROOT, local={"gpu": LIBRARY})]

    def analyse(self):
        return Analyzer().analyse(program(self.files, crates=self.crates))


def grids_by_kernel(analysis):
    return {
        kernel.name: [launch.config.grid[0].value for launch, _ in analysis.launch_spans(kernel)]
        for kernel in analysis.kernels
    }


@in_both_layouts
@pytest.mark.parametrize(
    ("call", "underlined"),
    [
        ("forward! { kernel: clear, config: c, args: [slice_mut(out)] }.unwrap();", "clear"),
        ("run!(clear, c, slice_mut(out));", "clear"),
        ("run_clear!(c, out);", "run_clear!(c, out)"),
        ("for _ in 0..3 { run_clear!(c, out); }", "run_clear!(c, out)"),
        ("macro_rules! again { () => { run_clear!(c, out) } } for _ in 0..3 { again!(); }", "again!()"),
    ],
)
def test_a_launch_through_a_macro_is_tied_to_its_kernel(call, underlined, is_one_crate):
    analysis = Project(f"let c = {config(4, 256)}; {call}", MACROS, is_one_crate).analyse()
    assert grids_by_kernel(analysis) == {"clear": [4], "other": []}
    ((_, span),) = analysis.launch_spans(analysis.kernels[0])
    assert (span.path, text_at(analysis, span)) == (ROOT, underlined)
    assert analysis.diagnostics == []


@in_both_layouts
def test_findings_are_on_the_arguments_of_the_macro(is_one_crate):
    body = f"""
        let flat = {config(4, (16, 16, 1))};
        run_clear!(flat, out);
        //         ^^^^ error launch-rank
        run!(other, LaunchConfig::for_num_elems(1000), slice(out));
        //                                             ^^^^^^^^^^ warning launch-arguments: pass it with `slice_mut`
        forward! {{ kernel: other, config: LaunchConfig::for_num_elems(0), args: [slice_mut(out)] }}.unwrap();
        //                                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ error launch-limits
    """
    check_marks(Project(body, MACROS, is_one_crate).analyse())


@in_both_layouts
@pytest.mark.parametrize(
    ("wrappers", "body"),
    [
        (MACROS, f"let blocks = 1000 / 256; run_clear!({config('blocks', 256)}, out);"),
        (FUNCTIONS, "start(grid_of(1000 / 256), &mut out).unwrap();"),
        (FUNCTIONS, "Gpu.clear_all(1000 / 256, &mut out);"),
    ],
    ids=["before a macro", "a function", "a method"],
)
def test_a_fix_edits_the_callers_text(wrappers, body, is_one_crate):
    project = Project(body, wrappers, is_one_crate)
    (diagnostic,) = project.analyse().diagnostics
    assert diagnostic.code == "launch-coverage"
    expected = {path: text.replace("1000 / 256", "(1000 + 256 - 1) / 256") for path, text in project.files.items()}
    project.files = with_fix(project.files, diagnostic)
    assert project.files == expected
    assert project.analyse().diagnostics == []


@in_both_layouts
def test_there_is_no_fix_of_what_the_macro_wrote(is_one_crate):
    wrapper = (
        f"#[macro_export] macro_rules! go {{ ($n:expr, $o:expr) => {{ run_clear!({config('$n / 256', 256)}, $o) }} }}"
    )
    analysis = Project("go!(1000, out);", MACROS + wrapper, is_one_crate).analyse()
    (diagnostic,) = analysis.diagnostics
    assert (text_at(analysis, diagnostic.span), diagnostic.fix) == ("go!(1000, out)", None)


@in_both_layouts
def test_a_function_is_seen_with_the_arguments_of_each_caller(is_one_crate):
    body = "start(grid_of(4), &mut out).unwrap(); Gpu.clear_all(5, &mut out);"
    analysis = Project(body, FUNCTIONS, is_one_crate).analyse()
    assert grids_by_kernel(analysis) == {"clear": [4, 5], "other": []}
    assert analysis.diagnostics == []


@in_both_layouts
def test_a_function_that_nothing_calls_is_seen_by_itself(is_one_crate):
    assert grids_by_kernel(Project("", FUNCTIONS, is_one_crate).analyse()) == {"clear": [None], "other": []}


def test_a_launch_method_of_another_crates_module():
    project = Project(f"module.typed(&s, {config(4, 256)}, &mut out);", "", is_one_crate=False)
    project.files[LIBRARY] += "#[cuda_module] pub mod gpu { #[kernel] pub fn typed(out: *mut f32) {} }"
    assert grids_by_kernel(project.analyse())["typed"] == [4]


def test_a_function_that_is_called_by_its_path():
    project = Project("gpu::start(gpu::grid_of(4), &mut out).unwrap();", FUNCTIONS, is_one_crate=False)
    assert 4 in grids_by_kernel(project.analyse())["clear"]


def test_switched_off_code_is_searched_with_the_wrapper_of_this_build():
    wrappers = """
        #[cfg(feature = "off")] macro_rules! go { ($kernel:path) => { other_api!($kernel) } }
        #[cfg(not(feature = "off"))] macro_rules! go { ($k:path) => { cuda_launch! { kernel: $k, config: c } } }
        #[cfg(feature = "off")] fn elsewhere() { go!(clear); }
    """
    analysis = Project("", wrappers, is_one_crate=True).analyse()
    assert not analysis.launches
    assert grids_by_kernel(analysis) == {"clear": [None], "other": []}


def test_a_kernel_under_another_name():
    body = f"cuda_launch! {{ kernel: wipe, config: {config(4, 256)}, args: [slice_mut(out)] }};"
    project = Project(body, "", is_one_crate=False)
    project.files[ROOT] = "use gpu::clear as wipe;" + project.files[ROOT]
    assert grids_by_kernel(project.analyse()) == {"clear": [4], "other": []}


def test_a_crate_cannot_launch_the_kernels_of_one_that_it_does_not_depend_on():
    project = Project("run_clear!(c, out); start(c, &mut out);", MACROS, is_one_crate=False)
    project.crates[1] = CrateSpec("main", ROOT)
    assert grids_by_kernel(project.analyse()) == {"clear": [], "other": []}

from oxide_analyzers.model.kernels import KernelFinder
from oxide_analyzers.model.loading import ProgramLoader
from oxide_analyzers.model.program import CrateSpec
from tests.markup import ROOT, program, provider

LIBRARY = "/lib/lib.rs"
TWO_CRATES = [CrateSpec("library", LIBRARY), CrateSpec("main", ROOT, local={"library": LIBRARY})]
MAKER = "#[macro_export] macro_rules! make { ($name:ident) => { #[cuda_device::kernel] fn $name() { BODY } } }"


def test_the_files_of_modules_and_includes():
    root = """
        mod flat; mod folder; mod missing;
        #[path = "../elsewhere/moved.rs"] mod renamed;
        #[path = "other"] mod inline { mod inner; }
        include!(concat!(env!("OUT_DIR"), "/made.rs"));
        #[path = "main.rs"] mod cycle;
    """
    files = {
        ROOT: root,
        "/src/flat.rs": "mod child;",
        "/src/flat/child.rs": "",
        "/src/folder/mod.rs": "",
        "/elsewhere/moved.rs": "mod beside;",
        "/elsewhere/beside.rs": "",
        "/src/other/inner.rs": "",
        "/out/made.rs": "",
    }
    crate = CrateSpec("main", ROOT, environment={"OUT_DIR": "/out"})
    assert program(files | {"/src/unused.rs": ""}, crates=[crate]).sources.keys() == files.keys()


def test_a_condition_at_the_top_of_a_file_covers_its_items():
    loaded = program({ROOT: "mod off; fn on() {}", "/src/off.rs": '#![cfg(feature = "off")] fn inside() {}'})
    assert {item.name: item.is_switched_off for item in loaded.crates[0].functions} == {"inside": True, "on": False}


def test_a_crate_whose_files_are_the_same_is_not_loaded_again():
    library = provider({LIBRARY: "pub fn f() {}"})
    loader = ProgramLoader()

    def load(main_text):
        main = provider({ROOT: main_text})
        return loader.load(TWO_CRATES, lambda path: library(path) or main(path))

    first = load("fn main() { 1; }")
    second = load("fn main() { 2; }")
    assert second.crates[0] is first.crates[0] and second.crates[1] is not first.crates[1]
    assert second.digests == first.digests
    assert load("fn main(argument: u8) { 2; }").digest("main") != first.digest("main")


def test_kernels_that_the_macro_of_another_crate_makes_follow_its_edits():
    main = provider({ROOT: "macro_rules! both { () => { library::make!(a); library::make!(b); } } both!(); other!();"})
    loader = ProgramLoader()
    for body in ("first();", "second();"):
        library = provider({LIBRARY: MAKER.replace("BODY", body)})
        loaded = loader.load(TWO_CRATES, lambda path, library=library: library(path) or main(path))
        kernels = KernelFinder().find(loaded)
        assert [(kernel.name, kernel.name_span.path) for kernel in kernels] == [("a", ROOT), ("b", ROOT)]
        assert all(body.encode() in kernel.item.text for kernel in kernels)


def test_a_macro_that_makes_kernels_for_ever_is_stopped():
    loaded = program({ROOT: "macro_rules! again { () => { #[cuda_device::kernel] fn k() {} again!(); } } again!();"})
    assert 1 < len(KernelFinder().find(loaded)) < 1000

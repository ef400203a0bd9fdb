"""Picking an instance, choosing features and fetching, through an LSP client."""

import re
import tomllib

import pytest
from lsprotocol import types

from tests.server import projects
from tests.server.conftest import eventually
from tests.server.test_running import actions_on, click

SETTINGS = {"run": {"on": "cpu"}, "prove": {"enable": False}, "compile": {"arch": "sm_80"}}
TRUSTED = {"trusted": True, "settings": SETTINGS}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}

LAUNCHED = """
use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn pick<const N: usize>(x: &[u32], mut out: DisjointSlice<u32>) {
        let i = thread::index_1d();
        let mut counts = [0u32; N];
        counts[x[i.get()] as usize % N] += 1;
        if let Some(cell) = out.get_mut(i) {
            *cell = counts[x[0] as usize % N];
        }
    }

    #[kernel]
    pub fn plain() {}
}

fn main() {
    let ctx = CudaContext::new(0).unwrap();
    let (s, m) = (ctx.default_stream(), kernels::load(&ctx).unwrap());
    let x = DeviceBuffer::<u32>::zeroed(&s, 256).unwrap();
    let mut y = DeviceBuffer::<u32>::zeroed(&s, 256).unwrap();
    unsafe { m.pick::<1>(&s, LaunchConfig::for_num_elems(256), &x, &mut y) }.unwrap();
    unsafe { m.pick::<64>(&s, LaunchConfig::for_num_elems(256), &x, &mut y) }.unwrap();
}
"""
THREE_THREADS_OF_PICK_4 = {"kernel": "pick::<4>", "grid": 1, "block": 3, "args": {"x": [1, 5, 2]}}

# The instance with the small block has no more registers than the other, but far fewer warps in flight.
TILED = """
use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn fill<const N: u32>(mut out: DisjointSlice<u32>) {
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = N;
        }
    }
}

fn main() {
    let ctx = CudaContext::new(0).unwrap();
    let (s, m) = (ctx.default_stream(), kernels::load(&ctx).unwrap());
    let mut y = DeviceBuffer::<u32>::zeroed(&s, 256).unwrap();
    let wide = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    let narrow = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    unsafe { m.fill::<256>(&s, wide, &mut y) }.unwrap();
    unsafe { m.fill::<32>(&s, narrow, &mut y) }.unwrap();
}
"""


async def lens(document, pattern):
    """Waits for a lens with such a title."""

    async def matching():
        return [lens.command for lens in await document.lenses() if re.search(pattern, lens.command.title)]

    return (await eventually(matching))[0]


async def titles(document):
    return [lens.command.title for lens in await document.lenses()]


async def overview(editor, document):
    return await editor.client.protocol.send_request_async("oxide/overview", {"uri": document.uri})


def entries_in(ptx):
    return re.findall(r"\.entry (\w+)", ptx)


def instance_names(answer):
    return [instance["name"] for instance in answer["instances"]]


@pytest.fixture
def open_package(start, tmp_path):
    """Starts the server on the package of `projects.py`."""

    async def open_(options=TRUSTED, capabilities=None):
        cargo_variables = projects.with_choices(tmp_path / "my wörkspace", tmp_path)
        editor = await start(options, capabilities, **cargo_variables)
        return editor, editor.open(projects.KERNELS, "src/lib.rs")

    return open_


async def test_the_picker_gets_the_parameters_and_the_known_instances(start):
    editor = await start(TRUSTED, types.ClientCapabilities(experimental={"oxide": {"pickInstance": True}}))
    events = []
    editor.client.protocol.fm.features["oxide/pickInstance"] = lambda params: events.append(params)
    document = editor.open(LAUNCHED)
    await lens(document, "registers")

    answer = await click(document, await lens(document, "^Instance…$"))
    assert (answer["kernel"], answer["parameters"]) == ("pick", ["const N: usize"])
    assert instance_names(answer) == ["pick_1", "pick_64"]
    assert "256 bytes local memory" in answer["instances"][1]["summary"]
    assert [event.kernel for event in events] == ["pick"] and not editor.messages

    await document.execute("oxide.showPtx", kernel="pick< 8 >")
    assert instance_names(await document.execute("oxide.pickInstance", kernel="pick"))[2:] == ["pick::<8>"]
    assert "not a generic" in (await document.execute("oxide.pickInstance", kernel="plain"))["error"]
    assert [kernel.generic for kernel in (await overview(editor, document)).kernels] == [True, False]


async def test_every_command_takes_an_instance(start):
    editor = await start(TRUSTED, **NO_GPU)
    (editor.folder / "main.rs").write_text(LAUNCHED)
    document = editor.open(LAUNCHED)

    # Each is the first to ask for its instance.
    assert entries_in((await document.execute("oxide.savedPtx", kernel="pick::<2>"))["ptx"]) == ["pick_2"]
    listing = await document.execute("oxide.showPtx", kernel="pick::<3>", arch="sm_90")
    assert entries_in(listing["ptx"]) == ["pick_3"] and listing["uri"].endswith("/pick_3.sm_90.ptx")
    result = await document.execute("oxide.run", **THREE_THREADS_OF_PICK_4)
    assert (result["outputs"], result["target"]["kernel"]) == ({"out": [1, 1, 0]}, "pick::<4>")
    proved = await document.execute("oxide.prove", kernel="pick::<5>")
    assert [proof["name"] for proof in proved["kernels"]] == ["pick_5"]
    for command, instance in (("oxide.debug", "pick::<6>"), ("oxide.sanitize", "pick::<7>")):
        assert "NVIDIA" in (await document.execute(command, kernel=instance, on="gpu"))["error"]
        await lens(document, f"^Run pick_{instance[-2]}$")

    launches = await document.execute("oxide.showLaunches", kernel="pick::<64>")
    lines = [location["range"]["start"]["line"] for location in launches["locations"]]
    assert lines == [document.range("pick::<64>").start.line]


async def test_the_run_of_an_instance_is_saved_and_works_after_a_restart(start):
    editor = await start(TRUSTED)
    (editor.folder / "main.rs").write_text(LAUNCHED)
    await editor.open(LAUNCHED).execute("oxide.saveRun", **THREE_THREADS_OF_PICK_4, name="four", expect=True)
    saved = tomllib.loads((editor.folder / "oxide-runs.toml").read_text())["runs"]["four"]
    assert (saved["kernel"], saved["expect"]) == ("pick::<4>", {"out": [1, 1, 0]})

    document = (await start(TRUSTED)).open(LAUNCHED)
    result = await click(document, await lens(document, "^Run “four”$"))
    assert (result["kernel"], result["mismatches"]) == ("pick_4", [])


async def test_a_wrong_instance_is_refused_and_not_remembered(start):
    editor = await start(TRUSTED)
    document = editor.open(LAUNCHED)
    refusals = {
        "pick::<f32>": "`pick::<f32>` has no PTX",
        "pick::<-1>": "`pick::<-1>` has no PTX",
        "pick::<8, 8>": "has the generic parameters <const N: usize>",
        "pick::<>": "write it as Rust does",
        "pick::<8": "write it as Rust does",
        "pick::<8>(); evil::<1>": "write it as Rust does",
        "plain::<8>": "is not generic",
        "pick_9": "there is no instance `pick_9`",
    }
    for name, reason in refusals.items():
        for command in ("oxide.showPtx", "oxide.run", "oxide.prove"):
            assert reason in (await document.execute(command, kernel=name))["error"], (command, name)

    assert instance_names(await document.execute("oxide.pickInstance", kernel="pick")) == ["pick_1", "pick_64"]
    assert "no PTX" not in await document.settled("pick<const")
    assert not [diagnostic for diagnostic in await document.pull() if diagnostic.source == "rustc"]


async def test_an_instance_may_have_types_and_negative_numbers(start):
    editor = await start(TRUSTED)
    document = editor.open(
        "#[cuda_device::kernel] pub unsafe fn put<T: From<i8>, const N: i8>(to: *mut T) { *to = T::from(N); }"
    )
    result = await document.execute("oxide.run", kernel="put::<f32, -3>", grid=1, block=1, args={"to": "zeros:1"})
    assert result["outputs"] == {"to": [-3.0]}


async def test_an_instance_is_never_shown_the_ptx_of_a_namesake(start):
    editor = await start(TRUSTED)
    document = editor.open("""
        mod small { pub type Cell = u8; }
        mod large { pub type Cell = u64; }
        #[cuda_device::kernel] pub unsafe fn clear<T: Default>(to: *mut T) { *to = T::default(); }
    """)
    assert re.search(
        r"st.global.[bu]8", (await document.execute("oxide.showPtx", kernel="clear::<small::Cell>"))["ptx"]
    )
    refusal = (await document.execute("oxide.showPtx", kernel="clear::<large::Cell>"))["error"]
    assert "which `clear::<small::Cell>` has" in refusal


async def test_hover_on_a_launch_leads_with_its_instance_and_the_lens_shows_the_worst(start):
    document = (await start(TRUSTED)).open(LAUNCHED)
    assert entries_in(await document.settled("pick::<1>")) == ["pick_1", "pick_64"]
    assert entries_in(await document.settled("pick::<64>")) == ["pick_64", "pick_1"]
    assert "256 bytes local memory" in (await lens(document, "of pick_64, the worst of 2$")).title

    await document.execute("oxide.showPtx", kernel="pick::<128>")
    assert "512 bytes local memory" in (await lens(document, "of pick_128, the worst of 3$")).title


async def test_the_lens_judges_each_instance_at_its_own_block(start):
    document = (await start(TRUSTED)).open(TILED)
    title = (await lens(document, "occupancy.*the worst of 2$")).title
    assert "50% occupancy at 32 threads" in title and "of fill_32," in title


async def test_the_features_in_use_are_shown_and_follow_the_settings(open_package):
    editor, document = await open_package()
    answer = await click(document, await lens(document, "^features: default$"))
    assert answer == {
        "uri": document.uri,
        "package": "tiles",
        "available": ["checked", "wide"],
        "features": [],
        "default_features": True,
        "automatic": False,
        "settings_file": None,
    }
    assert "`compile.features`" in editor.messages[-1]

    document.replace("#[kernel]", '#[cfg(feature = "wide")] #[kernel]')
    await lens(document, r"^features: default, wide \(automatic\)$")
    assert (await overview(editor, document)).status.cargo.automatic
    assert "2222" in (await document.execute("oxide.showPtx", kernel="repeat::<1>"))["ptx"]

    editor.configure(compile={"features": ["default"]})
    await lens(document, "^features: default$")
    editor.configure(compile={"features": ["checked"], "default_features": False})
    await lens(document, "^features: checked, no default$")
    cargo = (await overview(editor, document)).status.cargo
    assert (cargo.features, cargo.default_features, cargo.automatic) == (["checked"], False, False)

    overriding = editor.folder / "oxide-lsp.toml"
    overriding.write_text('[compile]\nfeatures = ["wide"]')
    answer = await document.execute("oxide.chooseFeatures")
    assert (answer["features"], answer["settings_file"]) == (["wide"], overriding.as_uri())


async def test_there_is_nothing_to_choose_or_fetch_for_a_file_in_no_package(start):
    editor = await start(TRUSTED)
    document = editor.open(TILED)
    assert "has no Cargo features" in (await document.execute("oxide.chooseFeatures"))["error"]
    assert "nothing to fetch" in (await document.execute("oxide.fetch"))["error"]
    assert (await overview(editor, document)).status.cargo is None


async def test_one_click_fetches_what_a_kernel_needs(open_package, tmp_path):
    progress = types.ClientCapabilities(window=types.WindowClientCapabilities(work_done_progress=True))
    editor, document = await open_package(capabilities=progress)
    fetch = await lens(document, "^Run cargo fetch$")
    assert "cargo fetch" in await document.settled("stamp(")
    assert "Run `cargo fetch`" in await actions_on(document, document.range("stamp("))
    assert "Run `cargo fetch`" not in await actions_on(document, document.range("repeat<"))

    (tmp_path / "constants").rename(tmp_path / "moved")
    assert "`cargo fetch` failed" in (await click(document, fetch))["error"]
    (tmp_path / "moved").rename(tmp_path / "constants")

    assert await click(document, fetch) == {"fetched": True}
    assert "4242" in await document.settled("stamp(")
    assert "Run cargo fetch" not in await titles(document)
    assert "Running cargo fetch" in [steps[0].title for steps in editor.client.progress_reports.values() if steps]


async def test_an_untrusted_workspace_runs_nothing_for_any_of_them(open_package, programs, tmp_path):
    mark = tmp_path / "ran"
    for name in ("cargo", "rustc", "rustup"):
        programs(name, f"open({str(mark)!r}, 'a').write({name!r})")
    editor, document = await open_package({"trusted": False})

    assert (await document.execute("oxide.chooseFeatures"))["available"] == ["checked", "wide"]
    picker = await document.execute("oxide.pickInstance", kernel="repeat")
    assert (picker["parameters"], picker["instances"]) == (["const N: u32"], [])
    for command in ("fetch", "showPtx", "showSass", "savedPtx", "run", "debug", "sanitize", "saveRun", "prove"):
        assert "not trusted" in (await document.execute(f"oxide.{command}", kernel="repeat::<2>"))["error"]
    editor.configure(compile={"features": ["wide"]})
    await lens(document, "^features: default, wide$")
    assert "not trusted" in await document.settled("stamp(")
    assert not mark.exists() and not (tmp_path / "cargo-home").exists()

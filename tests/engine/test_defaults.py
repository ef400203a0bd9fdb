"""Default launches, through the real compiler and the emulator."""

from pathlib import Path

from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.service import Service
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.workspace.loading import LoadContext
from tests.launch.launches import emulate

KERNELS = Path(__file__).with_name("defaults.rs")


async def test_a_default_launch_accuses_no_correct_kernel_and_hides_no_fault():
    async with Service() as service:
        snapshot = await service.compiled(await service.analyse(KERNELS, LoadContext()))
        preparers = {each.name: Preparer(service.tools, snapshot, each, None) for each in snapshot.analysis.kernels}
        results = {name: emulate(await preparer.prepare(LaunchOptions())) for name, preparer in preparers.items()}
        sized = emulate(await preparers["register_tile"].prepare(LaunchOptions(arguments={"n": "192"})))

    assert {name for name, result in results.items() if result.has_errors} == {
        name for name in results if name.endswith("_faulty")
    }
    for name in ("register_tile", "twins", "scatter", "divide", "two_slots_each"):
        assert not results[name].outcome.unwritten["output"].any(), name
    assert (sized.launch.description.grid, sized.has_errors) == ((3, 3, 1), False)

from pathlib import Path

from lsprotocol import types
from pygls import uris

from tests.conftest import EXAMPLES

KERNELS = """use cuda_device::*;
#[cuda_module]
pub mod kernels {
    use super::*;
    #[kernel]
    pub fn clear(n: usize, mut out: DisjointSlice<f32>) {
        let (half, block) = (n / 2, thread::blockIdx_x());
        let index = thread::index_1d();
        if let Some(cell) = out.get_mut(index) { *cell = 0.0; }
    }
}
"""
HOST = """mod gpu;
fn main() {
    let module = gpu::kernels::load(&context).unwrap();
    let mut out = cuda_core::DeviceBuffer::<f32>::zeroed(&stream, 1000).unwrap();
    module.clear(&stream, cuda_core::LaunchConfig::for_num_elems(1000), 7, &mut out).unwrap();
}
"""


async def two_files(start):
    editor = await start({"trusted": False})
    (editor.folder / "gpu.rs").write_text(KERNELS)
    (editor.folder / "main.rs").write_text(HOST)
    return editor, editor.open(KERNELS, "gpu.rs"), editor.open(HOST)


async def actions(document, needle):
    params = types.CodeActionParams(document.id, document.range(needle), types.CodeActionContext([]))
    return await document.client.text_document_code_action_async(params)


async def test_from_a_launch_to_its_kernel_and_back(start):
    editor, kernels, host = await two_files(start)
    at_launch, at_kernel = (types.Location(d.uri, d.range("clear")) for d in (host, kernels))
    client = editor.client
    assert (
        await client.text_document_definition_async(types.DefinitionParams(host.id, at_launch.range.start)) == at_kernel
    )
    params = types.ReferenceParams(types.ReferenceContext(False), kernels.id, at_kernel.range.start)
    assert list(await client.text_document_references_async(params)) == [at_launch]
    (lens,) = (each.command for each in await kernels.lenses() if each.command.command == "oxide.showLaunches")
    assert lens.title == "1 launch"
    assert (await kernels.execute(lens.command, **lens.arguments[0]))["locations"][0]["uri"] == host.uri
    (hint,) = await client.text_document_inlay_hint_async(types.InlayHintParams(host.id, host.range(HOST)))
    assert (hint.label, hint.position) == ("grid 4, block 256 = 1024 threads", host.range("elems(1000)").end)


async def test_editing_a_kernel_updates_its_launch_in_another_file(start):
    _, kernels, host = await two_files(start)
    await host.diagnostics()
    kernels.replace("#[kernel]", "#[kernel] #[launch_bounds(128)]")
    (found,) = await host.diagnostics("launch-bounds")
    assert found.related_information[0].location.uri == kernels.uri
    assert Path(uris.to_fs_path(found.code_description.href)).read_text().startswith("# launch-bounds\n")
    kernels.replace("(128)", "(256)")
    await host.diagnostics()


async def test_hover_says_how_a_value_varies(start):
    _, kernels, _ = await two_files(start)
    assert await kernels.hover("half") == "`half` is the same for all threads."
    assert "is the same within a block" in await kernels.hover("block)")
    assert await kernels.hover("index) {") == "`index` may differ from thread to thread."


async def test_quick_fixes_and_the_contract_refactoring(start):
    editor, kernels, _ = await two_files(start)
    action, *commands = await actions(kernels, "clear")
    assert {"Run `clear`", "Show the PTX of `clear`"} <= {one.title for one in commands}  # this client has no lenses
    (edit,) = action.edit.changes[kernels.uri]
    assert action.kind == types.CodeActionKind.RefactorRewrite and not action.is_preferred
    assert edit.new_text == "#[cuda_device::launch_contract(domain = 1, block = (256, 1, 1))]\n    "

    document = editor.open((EXAMPLES / "mistakes/launch_coverage.rs").read_text(), "short.rs")
    await document.diagnostics("launch-coverage")
    (action,) = await actions(document, "config, &mut")
    (edit,) = action.edit.changes[document.uri]
    assert (action.title, edit.range) == ("Round the grid up", document.range("1000 / 256"))
    document.replace("1000 / 256", edit.new_text)
    await document.diagnostics()

"""The commands that change what is compiled: fetching dependencies, choosing features, picking an instance."""

from oxide_lsp.engine import feature_summary, instances
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import Target
from oxide_lsp.workspace import settings_file
from oxide_lsp.workspace.cargo import DEFAULT_FEATURE
from oxide_lsp.workspace.files import Files


async def fetch(ls: Session, path: str, target: Target) -> Answer:
    await ls.engine.fetch(path)
    ls.say("Cargo has fetched the project's dependencies")
    return {"fetched": True}


async def choose_features(ls: Session, path: str, target: Target) -> Answer:
    """The client changes its own settings, unless a file of the project overrides them."""
    project = (await ls.engine.kernels(path)).project
    choice = project.features
    listed = project.package.features if project.package else choice.features
    file = settings_file.choosing_features(project.folder, Files())
    answer = {
        "uri": target.uri,
        "package": project.package and project.package.name,
        "available": [name for name in listed if name != DEFAULT_FEATURE],
        "features": [name for name in choice.features if name != DEFAULT_FEATURE],
        "default_features": choice.has_default,
        "automatic": choice.is_automatic,
        "settings_file": file and ls.positions.uri(file),
    }
    hint = "set `compile.features` and `compile.default_features` to change that"
    return ls.tell("chooseFeatures", answer, f"the kernels are read with {feature_summary.title(choice)}; {hint}")


async def pick_instance(ls: Session, path: str, target: Target) -> Answer:
    """The client asks its user for generic arguments, and gives `kernel::<arguments>` to any other command."""
    snapshot = await ls.engine.kernels(path)
    kernel = snapshot.kernel(path, target.kernel)
    label = snapshot.label(kernel)
    parameters = instances.parameters_of(kernel)
    entries = snapshot.latest_entries(kernel)
    answer = {
        "uri": target.uri,
        "kernel": label,
        "parameters": parameters,
        "instances": [snapshot.instance_label(kernel, entry.signature.entry) for entry in entries],
    }
    hint = f"name one in a saved run, or with `oxide-lsp ptx --kernel '{label}::<...>'`"
    return ls.tell("pickInstance", answer, f"`{label}` has an instance for each <{', '.join(parameters)}>; {hint}")

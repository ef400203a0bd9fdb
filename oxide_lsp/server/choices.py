"""The commands that change what is compiled: fetching dependencies, choosing features, picking an instance."""

from oxide_lsp.compile import policy
from oxide_lsp.engine import instances
from oxide_lsp.errors import ToolError
from oxide_lsp.features import insight
from oxide_lsp.render import feature_summary
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import CommandTarget
from oxide_lsp.workspace import settings_file
from oxide_lsp.workspace.files import Files

# How long the list of instances waits for the compiler. One can still be typed without it.
_COMPILER_WAIT_SECONDS = 5.0


async def fetch(ls: Session, path: str, target: CommandTarget) -> Answer:
    await ls.engine.fetch(path)
    ls.say("Cargo has fetched the project's dependencies")
    return {"fetched": True}


async def choose_features(ls: Session, path: str, target: CommandTarget) -> Answer:
    """Tell the client what there is to choose. It changes its own settings, unless a file overrides them."""
    project = (await ls.engine.kernels(path)).project
    available = feature_summary.available(project)
    if not available:
        raise ToolError(f"`{feature_summary.package_name(project)}` has no Cargo features to choose from")
    overriding_file = settings_file.choosing_features(project.folder, Files())
    answer = {
        "uri": target.uri,
        "package": feature_summary.package_name(project),
        "available": available,
        **feature_summary.as_json(project.features),
        "settings_file": ls.positions.uri(overriding_file) if overriding_file else None,
    }
    message = (
        f"the kernels are read with {feature_summary.title(project.features)}; "
        f"to change that, set `compile.features` and `compile.default_features` in "
        f"{overriding_file or 'the settings'}. The features are: {', '.join(available)}"
    )
    return ls.tell("chooseFeatures", answer, message)


async def pick_instance(ls: Session, path: str, target: CommandTarget) -> Answer:
    """Tell the client of a generic kernel's instances. It gives the one that its user picks to another command."""
    await ls.engine.compiled(path, _COMPILER_WAIT_SECONDS, measured=True)
    snapshot = await ls.engine.kernels(path)
    kernel = snapshot.kernel(path, target.kernel)
    label = snapshot.label(kernel)
    if not policy.takes_instances(snapshot.project, kernel):
        raise ToolError(f"`{label}` is not a generic Rust kernel, so there is no instance to pick")
    parameters = instances.parameters_of(kernel)
    known = []
    for entry in snapshot.latest_entries(kernel):
        name = snapshot.instance_label(kernel, entry.signature.entry)
        known.append({"name": name, "summary": insight.instance_summary(snapshot, kernel, entry)})
    answer = {"uri": target.uri, "kernel": label, "parameters": parameters, "instances": known}
    message = (
        f"`{label}` has an instance for each <{', '.join(parameters)}>; "
        f"name one in a saved run, or with `oxide-lsp ptx --kernel '{label}::<...>'`"
    )
    return ls.tell("pickInstance", answer, message)

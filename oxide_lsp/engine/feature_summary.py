"""What the user is told of the Cargo features that a project is analysed with."""

from oxide_lsp.workspace.cargo import DEFAULT_FEATURE
from oxide_lsp.workspace.feature_choice import FeatureChoice
from oxide_lsp.workspace.project import Project


def title(choice: FeatureChoice) -> str:
    """For a lens."""
    names = [DEFAULT_FEATURE, *choice.features] if choice.has_default else [*choice.features, "no default"]
    return f"features: {', '.join(dict.fromkeys(names))}"


def is_worth_showing(project: Project) -> bool:
    """Whether there is any choice to make."""
    names = project.package.features.keys() if project.package else project.features.features
    return bool(set(names) - {DEFAULT_FEATURE})


def notice(project: Project) -> str | None:
    """None unless we chose the features."""
    if not project.features.is_automatic:
        return None
    name = project.package.name if project.package else project.key.rpartition("/")[2]
    return (
        f"`{name}` is read with `{' '.join(project.features.arguments)}`, which switches its kernels and their "
        "launches on; choose otherwise with `--features` or `compile.features`"
    )

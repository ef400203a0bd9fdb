"""What the user is told of the Cargo features that a project is analysed with."""

from pathlib import PurePosixPath

from oxide_lsp.workspace.cargo import DEFAULT_FEATURE
from oxide_lsp.workspace.feature_choice import FeatureChoice
from oxide_lsp.workspace.project import Project


def title(choice: FeatureChoice) -> str:
    """The features on one line, for a lens."""
    names = _named_features(choice)
    names = [DEFAULT_FEATURE, *names] if DEFAULT_FEATURE in choice.requested else [*names, "no default"]
    line = f"features: {', '.join(names)}"
    return f"{line} (automatic)" if choice.is_automatic else line


def as_json(choice: FeatureChoice) -> dict[str, object]:
    return {
        "features": _named_features(choice),
        "default_features": DEFAULT_FEATURE in choice.requested,
        "automatic": choice.is_automatic,
    }


def _named_features(choice: FeatureChoice) -> list[str]:
    return [name for name in dict.fromkeys(choice.features) if name != DEFAULT_FEATURE]


def available(project: Project) -> list[str]:
    """The features to choose from: the package's own, and any other that is on, such as `dependency/feature`."""
    declared = project.package.features if project.package else ()
    return [name for name in dict.fromkeys([*declared, *project.features.features]) if name != DEFAULT_FEATURE]


def is_worth_showing(project: Project) -> bool:
    """Whether there is any choice to make."""
    return bool(available(project))


def package_name(project: Project) -> str:
    """For a file in no package, the file's name."""
    return project.package.name if project.package else PurePosixPath(project.key).name


def notices(project: Project) -> list[str]:
    """What the command line says of features that a package lacks, and of those that it has chosen itself."""
    name = package_name(project)
    texts = []
    for asked in project.settings.compile.features:
        is_taken = asked == DEFAULT_FEATURE or asked.removeprefix(f"{name}/") in project.features.features
        if project.package is not None and not is_taken:
            known = ", ".join(f"`{feature}`" for feature in project.package.features) or "none"
            texts.append(f"`{name}` has no feature `{asked}`; it has {known}")
    if project.features.is_automatic:
        flags = " ".join(project.features.arguments)
        texts.append(
            f"`{name}` is read with `{flags}`, which switches its kernels and their launches on; "
            "choose otherwise with `--features` or `compile.features`"
        )
    return texts

"""The outside crates that Rust-CUDA's `cuda_std` exports as its own modules. The built-in one gets the real crates."""

from collections.abc import Iterable
from dataclasses import replace

from oxide_lsp.workspace.cargo import DEFAULT_FEATURE, Dependency

GLAM = "glam"
_AS_CUDA_STD_LISTS_THEM = {
    GLAM: Dependency(GLAM, GLAM, source=(("version", ">=0.22"),), features=frozenset({"cuda"})),
    "half": Dependency("half", "half", source=(("version", ">=1.7"),)),
    "vek": Dependency("vek", "vek", source=(("version", ">=0.15"),), features=frozenset({"std"})),
}
_ITEMS_OF_HALF = ("f16", "bf16")
# We compile for the host's target. There glam would use SSE or NEON, and `libm` the host's assembly.
_GLAM_FOR_PREVIEW = frozenset({"scalar-math", DEFAULT_FEATURE})


def crate_behind(name: str) -> str | None:
    """The crate that `cuda_std::NAME` comes from, if that is another."""
    if name in _ITEMS_OF_HALF:
        return "half"
    return name if name in _AS_CUDA_STD_LISTS_THEM else None


def dependencies(listed: Iterable[Dependency]) -> dict[str, Dependency]:
    """By name. Where the project lists one itself, both must mean the same types, so its entry is taken."""
    chosen = dict(_AS_CUDA_STD_LISTS_THEM)
    for dependency in listed:
        if dependency.package in chosen:
            features = dependency.features | chosen[dependency.package].features
            chosen[dependency.package] = replace(dependency, features=features)
    glam = chosen[GLAM]
    chosen[GLAM] = replace(glam, features=glam.features - {"libm"} | _GLAM_FOR_PREVIEW)
    return chosen

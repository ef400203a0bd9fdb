"""Ask Cargo how it reads a project, and which features a build has."""

import json
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from oxide_lsp.compile.cargo.command import run_cargo
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.threads import Cancellation
from oxide_lsp.workspace import cache, versions
from oxide_lsp.workspace.cargo import (
    DEFAULT_FEATURE,
    LOCK_FILE,
    MANIFEST,
    Dependency,
    DependencyKind,
    Package,
    Resolved,
    Target,
    TargetKind,
    crate_name,
)
from oxide_lsp.workspace.package_graph import is_api
from oxide_lsp.workspace.platforms import Platform
from oxide_lsp.workspace.questions import FeatureAnswer, FeatureQuestion, Metadata, MetadataQuestion

log = logging.getLogger(__name__)

# It may have to wait for another Cargo, and our own reader can stand in.
_SECONDS = 20.0
_KINDS = {None: DependencyKind.NORMAL, "dev": DependencyKind.DEV, "build": DependencyKind.BUILD}
_TREE_LINE = re.compile(r"(\S+) v(\S+).*\|([^|]*?)(?: \(\*\))?")

Json = Mapping[str, Any]


async def ask_metadata(toolchain: Toolchain, question: MetadataQuestion) -> Metadata:
    """With all dependencies if Cargo has them at hand, and else the workspace's own packages alone.

    Without `--frozen`, Cargo would write a lock file in the project.
    """
    host = Platform(toolchain.host, toolchain.options)
    attempts = [["--no-deps", "--offline"]]
    if (question.workspace / LOCK_FILE).is_file():
        attempts.insert(0, ["--frozen", f"--filter-platform={toolchain.host}"])
    for flags in attempts:
        try:
            printed = await _ask(toolchain, question, ["metadata", "--format-version=1", *flags])
        except ToolError as error:
            log.info("cargo metadata %s failed in %s: %s", flags[0], question.folder, error)
        else:
            return await Cancellation().run(partial(read_metadata, printed, host))
    return Metadata(host=host)


async def ask_features(toolchain: Toolchain, question: FeatureQuestion) -> FeatureAnswer:
    """`cargo metadata` joins the features of all builds in a workspace, and `cargo tree` tells those of one."""
    edges = "normal,dev,no-proc-macro" if question.has_dev_dependencies else "normal,no-proc-macro"
    arguments = ["tree", "--frozen", f"--edges={edges}", "--prefix=none", "--format={p}|{f}"]
    try:
        printed = await _ask(toolchain, question.metadata, [*arguments, *question.choice.arguments])
    except ToolError as error:
        log.info("cargo tree failed in %s: %s", question.metadata.folder, error)
        return {}
    features: dict[tuple[str, str], frozenset[str]] = {}
    for line in printed.splitlines():
        if match := _TREE_LINE.fullmatch(line):
            features[match[1], match[2]] = frozenset(filter(None, match[3].split(",")))
    return features


async def _ask(toolchain: Toolchain, question: MetadataQuestion, arguments: list[str]) -> str:
    arguments = [*arguments, f"--manifest-path={question.folder / MANIFEST}"]
    target_folder = cache.entry("libraries", "questions")
    return await run_cargo(toolchain, arguments, cwd=question.folder, target_folder=target_folder, timeout=_SECONDS)


def read_metadata(printed: str, host: Platform) -> Metadata:
    about = json.loads(printed)
    by_id = {package["id"]: package for package in about["packages"]}
    nodes = about["resolve"]["nodes"] if about["resolve"] else []
    used_by = {node["id"]: [by_id[used] for used in node["dependencies"]] for node in nodes}
    used_outside = {used["id"] for user, all_used in used_by.items() if by_id[user]["source"] for used in all_used}
    packages = {}
    for described in about["packages"]:
        if described["source"] is None:
            package = _package(described, Path(about["workspace_root"]))
            candidates = used_by.get(described["id"], [])
            dependencies = (_resolved(entry, candidates, used_outside) for entry in package.dependencies)
            packages[package.folder] = replace(package, dependencies=tuple(dependencies))
    return Metadata(packages, is_resolved=bool(nodes), host=host)


def _path(text: str) -> Path:
    return Path(os.path.normpath(text))


def _package(described: Json, workspace: Path) -> Package:
    targets = []
    build_script = None
    for target in described["targets"]:
        if target["kind"] == ["custom-build"]:
            build_script = _path(target["src_path"])
        else:
            targets.append(_target(target))
    return Package(
        _path(described["manifest_path"]).parent,
        workspace,
        described["name"],
        version=described["version"],
        edition=described["edition"],
        targets=tuple(sorted(targets, key=lambda target: list(TargetKind).index(target.kind))),
        dependencies=tuple(map(_dependency, described["dependencies"])),
        feature_table=tuple(sorted((name, tuple(entries)) for name, entries in described["features"].items())),
        build_script=build_script,
        links=described["links"],
        is_macro=any(target["kind"] == ["proc-macro"] for target in described["targets"]),
    )


def _target(described: Json) -> Target:
    kind = next((kind for kind in TargetKind if kind in described["kind"]), TargetKind.LIBRARY)
    name = crate_name(described["name"]) if kind is TargetKind.LIBRARY else described["name"]
    required = tuple(described.get("required-features", ()))
    return Target(name, _path(described["src_path"]), kind, described["edition"], required)


def _dependency(described: Json) -> Dependency:
    features = set(described["features"])
    if described["uses_default_features"]:
        features.add(DEFAULT_FEATURE)
    return Dependency(
        alias=described["rename"] or described["name"],
        package=described["name"],
        folder=_path(described["path"]) if "path" in described else None,
        source=tuple(_source(described).items()),
        features=frozenset(features),
        kind=_KINDS[described["kind"]],
        platform=described["target"],
        is_optional=described["optional"],
    )


def _source(described: Json) -> dict[str, str]:
    """As the keys that a manifest has for it."""
    source = described["source"] or ""
    keys = {} if described["req"] == "*" and not source.startswith("registry+") else {"version": described["req"]}
    if source.startswith("git+"):
        url, _, reference = source.removeprefix("git+").partition("?")
        keys |= {"git": url, **dict(parse_qsl(reference))}
    elif described["registry"]:
        keys["registry-index"] = described["registry"]
    return keys


def _resolved(dependency: Dependency, candidates: list[Json], used_outside: set[str]) -> Dependency:
    """The dependency with the package that Cargo has picked for it."""
    if dependency.folder is not None:
        return dependency
    requirement = dependency.source_key("version") or "*"
    for candidate in candidates:
        if candidate["name"] != dependency.package or not versions.matches(requirement, candidate["version"]):
            continue
        folder = _path(candidate["manifest_path"]).parent
        # A patch that outside packages use too is left to Cargo, so that they and the kernels get the same copy.
        if candidate["source"] is None and (candidate["id"] not in used_outside or is_api(dependency.package)):
            return replace(dependency, folder=folder)
        libraries = (target for target in candidate["targets"] if target["kind"] != ["custom-build"])
        library = next((target.name for target in map(_target, libraries) if target.is_library), None)
        return replace(dependency, resolved=Resolved(candidate["version"], folder, library))
    return dependency

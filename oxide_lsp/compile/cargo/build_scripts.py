"""Run a package's build script by itself, with its output in our cache.

Cargo would first want all of the package's dependencies, the host's included. So it builds only the script's own,
in a shadow package whose script tells us the variables that Cargo sets. We then compile and run the real script.
"""

import hashlib
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from oxide_lsp.compile.cargo import shadow
from oxide_lsp.compile.cargo.shadow import ShadowBuild, ShadowPackage
from oxide_lsp.compile.toolchain import OFFLINE, Toolchain
from oxide_lsp.errors import NotFetchedError, ToolError
from oxide_lsp.workers import process
from oxide_lsp.workers.threads import Cancellation
from oxide_lsp.workspace import cache, platforms
from oxide_lsp.workspace.cargo import DEFAULT_FEATURE, MANIFEST
from oxide_lsp.workspace.files import OnDisk, Stamps, disk_stamp, have_changed, key
from oxide_lsp.workspace.manifests import Patches
from oxide_lsp.workspace.questions import ScriptOutcome, ScriptQuestion

_PROBE = """
fn main() {
    let prefixes = ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PKG_", "CARGO_MANIFEST_LINKS", "CARGO_ENCODED_RUSTFLAGS"];
    let names = ["CARGO", "DEBUG", "HOST", "NUM_JOBS", "OPT_LEVEL", "PROFILE", "RUSTC", "RUSTDOC", "TARGET"];
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if names.contains(&&*name) || prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            println!("cargo:rustc-env=PROBED_{name}={value}");
        }
    }
}
"""
_INSTRUCTION = re.compile(r"^cargo::?([\w-]+)=(.*?)\r?$", re.MULTILINE)
_RECORD = "outcome.json"
_MAX_WATCHED = 5000


async def run(toolchain: Toolchain, question: ScriptQuestion, patches: Patches, timeout: float) -> ScriptOutcome:
    """A run that succeeded is kept until something that it depends on changes, by Cargo's rules."""
    home = cache.entry("libraries", "script-" + _digest(toolchain, question))
    if kept := await Cancellation().run(lambda: _kept_outcome(home)):
        return kept
    assert question.package.build_script is not None
    script_stamps = _stamps([question.package.build_script])
    folder = Path(tempfile.mkdtemp(dir=home))
    try:
        dependencies = await _build_dependencies(toolchain, question, patches, timeout)
        sources = await _compile(toolchain, question, dependencies, folder, timeout)
        script_stamps = _stamps(sources) | script_stamps
        printed = await _execute(question, dependencies, folder, timeout)
    except ToolError as error:
        shutil.rmtree(folder, ignore_errors=True)
        return ScriptOutcome(failure=str(error), needs_fetch=isinstance(error, NotFetchedError), watched=script_stamps)
    return await Cancellation().run(lambda: _keep_outcome(home, folder, question, printed, script_stamps))


def _digest(toolchain: Toolchain, question: ScriptQuestion) -> str:
    package = question.package
    dependencies = [(entry.alias, shadow.manifest_entry(entry)) for entry in question.build_dependencies]
    stamps = shadow.stamps_of(question.build_dependencies, package.workspace) if dependencies else ()
    facts = (toolchain.rustc, toolchain.commit, package.build_script, package.edition, package.links, stamps)
    settings = (sorted(question.features), dependencies, sorted(map(str, question.options)), question.environment)
    return hashlib.sha256(repr((facts, settings)).encode()).hexdigest()[:24]


async def _build_dependencies(
    toolchain: Toolchain, question: ScriptQuestion, patches: Patches, timeout: float
) -> ShadowBuild:
    package = question.package
    dependencies = question.build_dependencies
    about = {"name": package.name, "version": package.version, "edition": "2021", "build": "probe.rs"}
    if package.links is not None:
        about["links"] = package.links
    features: dict[str, list[str]] = {name: [] for name in sorted(question.features)}
    features[DEFAULT_FEATURE] = sorted(question.features - {DEFAULT_FEATURE})
    manifest = {
        "package": about,
        "lib": {"path": "lib.rs"},
        "features": features,
        "build-dependencies": {f"d{index}": shadow.manifest_entry(entry) for index, entry in enumerate(dependencies)},
        "workspace": {},
        "patch": shadow.patch_tables(patches) if dependencies else {},
    }
    files = ((MANIFEST, tomlkit.dumps(manifest)), ("lib.rs", ""), ("probe.rs", _PROBE))
    stamps = shadow.stamps_of(dependencies, package.workspace)
    home = cache.entry("libraries", f"for-scripts-{toolchain.commit[:16]}")
    flags = [f"--cfg={option}" for option in sorted(question.options, key=str)]
    try:
        return await shadow.build(toolchain, ShadowPackage(files, package.workspace, stamps), home, flags, timeout)
    except ToolError as error:
        raise type(error)(f"cannot be built: {error}") from None


async def _compile(
    toolchain: Toolchain, question: ScriptQuestion, dependencies: ShadowBuild, folder: Path, timeout: float
) -> list[Path]:
    """Gives the script's source files."""
    package = question.package
    command: list[str | Path] = [toolchain.rustc, str(package.build_script), "--crate-name=build_script_build"]
    command += [f"--edition={package.edition}", "--cap-lints=allow", "--emit=link,dep-info", f"--out-dir={folder}"]
    command += [f'--cfg=feature="{name}"' for name in sorted(question.features)]
    command += [f"--cfg={option}" for option in question.options]
    command += [f"-Ldependency={searched}" for searched in dependencies.search_folders]
    command += [f"-L{searched}" for script_run in dependencies.script_runs for searched in script_run["linked_paths"]]
    for index, dependency in enumerate(question.build_dependencies):
        if artifact := dependencies.direct.get(f"d{index}"):
            name = artifact.crate if dependency.alias == dependency.package else dependency.name_in_code
            command += [f"--extern={name}={file}" for file in artifact.files]
    finished = await process.run(command, timeout=timeout, cwd=folder, env=OFFLINE | dict(question.environment))
    if finished.status != 0:
        raise ToolError(f"does not compile ({finished.error_summary}); mend it")
    listed = (folder / "build_script_build.d").read_text(encoding="utf-8", errors="replace")
    return [Path(line[:-1].replace("\\ ", " ")) for line in listed.splitlines() if line.endswith(":")]


async def _execute(question: ScriptQuestion, dependencies: ShadowBuild, folder: Path, timeout: float) -> str:
    (probe,) = (
        script_run for script_run in dependencies.script_runs if script_run["package_id"] == dependencies.root_id
    )
    variables = {name.removeprefix("PROBED_"): value for name, value in probe["env"]}
    if DEFAULT_FEATURE not in question.features:
        del variables["CARGO_FEATURE_DEFAULT"]
    variables |= dict(question.environment)
    (folder / "out").mkdir()
    # A script that starts Cargo itself must not build in the project either.
    variables |= {
        "OUT_DIR": str(folder / "out"),
        "CARGO_TARGET_DIR": str(folder / "target"),
        "RUSTUP_AUTO_INSTALL": "0",
    }
    program = shutil.which("build_script_build", path=folder) or str(folder / "build_script_build")
    try:
        finished = await process.run([program], timeout=timeout, cwd=question.package.folder, env=variables)
    except process.TimedOutError:
        raise ToolError(f"did not finish in {timeout:g} s; raise `compile.build_timeout`") from None
    errors = [value for name, value in _INSTRUCTION.findall(finished.stdout) if name == "error"]
    if finished.status != 0 or errors:
        reason = errors[0] if errors else _panic_message(finished)
        raise ToolError(f"failed ({reason}); make `cargo check` get past it")
    return finished.stdout


def _panic_message(finished: process.Finished) -> str:
    panic = re.search(r"panicked at .*\n(.+)", finished.stderr)
    return panic[1].strip()[:300] if panic else finished.error_summary


# What a run leaves


def _stamps(paths: Iterable[Path]) -> Stamps:
    return {OnDisk(key(path)): disk_stamp(OnDisk(key(path))) for path in paths}


def _with_contents(path: Path) -> Iterator[Path]:
    """A file, or a folder with all in it but hidden folders, builds and other packages."""
    yield path
    for parent, subfolders, names in os.walk(path):
        if Path(parent) != path and ("CACHEDIR.TAG" in names or MANIFEST in names):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (Path(parent, name) for name in (*subfolders, *names) if name != "target")


def _outcome(printed: str, folder: Path, watched: Stamps) -> ScriptOutcome:
    instructions = _INSTRUCTION.findall(printed)
    options = platforms.options_of(value for name, value in instructions if name == "rustc-cfg")
    assignments = (value.partition("=") for name, value in instructions if name == "rustc-env")
    environment = {variable: value for variable, _, value in assignments} | {"OUT_DIR": key(folder / "out")}
    return ScriptOutcome(options, environment, watched=watched)


def _keep_outcome(home: Path, folder: Path, question: ScriptQuestion, printed: str, sources: Stamps) -> ScriptOutcome:
    instructions = _INSTRUCTION.findall(printed)
    package_folder = question.package.folder
    named = [package_folder / value for name, value in instructions if name == "rerun-if-changed"]
    variables = {value: os.environ.get(value) for name, value in instructions if name == "rerun-if-env-changed"}
    tops = named if named or variables else [package_folder]
    inputs = itertools.islice((path for top in tops for path in _with_contents(top)), _MAX_WATCHED)
    watched = _stamps([*inputs, folder / "out"]) | sources
    earlier = _read_record(home)
    record = {
        "folder": folder.name,
        "printed": printed,
        "variables": variables,
        "watched": {path.path: stamp for path, stamp in watched.items() if isinstance(path, OnDisk)},
    }
    (folder / _RECORD).write_text(json.dumps(record), encoding="utf-8")
    (folder / _RECORD).replace(home / _RECORD)
    if earlier is not None:
        shutil.rmtree(home / earlier["folder"], ignore_errors=True)
    return _outcome(printed, folder, watched)


def _read_record(home: Path) -> Mapping[str, Any] | None:
    try:
        record: Mapping[str, Any] = json.loads((home / _RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    return record


def _kept_outcome(home: Path) -> ScriptOutcome | None:
    record = _read_record(home)
    if record is None or any(os.environ.get(name) != value for name, value in record["variables"].items()):
        return None
    watched: Stamps = {OnDisk(path): stamp and (stamp[0], stamp[1]) for path, stamp in record["watched"].items()}
    return None if have_changed(watched) else _outcome(record["printed"], home / record["folder"], watched)

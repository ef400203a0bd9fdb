"""Hold our reading of generated workspaces against Cargo's: `python -m tests.workspace.against_cargo FIRST LAST`.

The truth is the unit graph of a real `cargo build`, which the product never asks for. It is compared with a project as
our own reader has it, as Cargo has it with no lock file, and as Cargo has it with one.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit

from oxide_lsp.engine.service import Service
from oxide_lsp.workspace.cargo import DependencyKind
from oxide_lsp.workspace.loading import LoadContext
from oxide_lsp.workspace.settings import Compile, Settings
from tests.compile.projects import write

FEATURES = ["a", "b", "c"]
PLATFORMS = [
    "cfg(unix)",
    "cfg(windows)",
    'cfg(not(target_os = "macos"))',
    'cfg(all(target_pointer_width = "64", any(unix, windows)))',
    "x86_64-pc-windows-msvc",
    "cfg(one)",
]
KERNEL = "#[cuda_device::kernel] fn k() {}\nfn main() {}\n"


class Workspace:
    """A package `app` on libraries that depend only on later ones, and on a vendored registry."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.libraries = [f"lib-{index}" for index in range(self.random.randint(1, 4))]
        self.shared = {}
        self.files = {}
        self.is_excluded = self.chance(0.15)
        self.is_patched = self.chance(0.4)
        self.kernel_file = self.random.choice(["src/main.rs", "src/bin/tool.rs", "examples/demo.rs"])
        self.requested = self.some(FEATURES)
        self.has_default = self.chance(0.7)
        for index, name in enumerate(self.libraries):
            self.add_package(name, self.libraries[index + 1 :])
        self.add_package("app", self.libraries)
        self.add_root()

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, options, probability=0.35):
        return [option for option in options if self.chance(probability)]

    def options(self):
        entry = {"features": self.some(FEATURES)}
        if self.chance(0.6):
            entry["default-features"] = self.chance(0.4)
        return entry

    def source_of(self, name, base):
        return {"version": "1"} if name == "outside" else {"path": f"{base}{name}"}

    def entry(self, user, used, alias):
        """Cargo 2024 refuses `default-features = false` over a workspace's `true`."""
        if alias == used and not (user == "app" and self.is_excluded) and self.chance(0.5):
            shared = self.shared.setdefault(used, self.source_of(used, "") | self.options())
            entry = {"workspace": True} | self.options()
            if shared.get("default-features", True):
                entry.pop("default-features", None)
            return entry
        renaming = {} if alias == used else {"package": used}
        return self.source_of(used, "../") | renaming | self.options()

    def add_package(self, name, candidates):
        edition = self.random.choice(["2018", "2021", "2024"])
        manifest = {"package": {"name": name, "version": "1.0.0", "edition": edition}}
        entries = []
        for used in self.some([*candidates, "outside"], 0.7):
            alias = f"my-{used}" if self.chance(0.2) else used
            is_optional = self.chance(0.3)
            places = [(None, "dependencies")] if self.chance(0.7) else []
            places += [(platform, "dependencies") for platform in self.some(PLATFORMS, 0.2)]
            places += [(None, kind) for kind in self.some(["dev-dependencies", "build-dependencies"], 0.2)]
            for platform, kind in places:
                entry = self.entry(name, used, alias)
                if is_optional and kind == "dependencies":
                    entry["optional"] = True
                holder = manifest.setdefault("target", {}).setdefault(platform, {}) if platform else manifest
                holder.setdefault(kind, {})[alias] = entry
            if any(kind == "dependencies" for _, kind in places):
                entries += [f"{alias}/{feature}" for feature in FEATURES]
                if is_optional:
                    entries += [f"{alias}?/{feature}" for feature in FEATURES]
                    entries += [self.random.choice([alias, f"dep:{alias}"])] * 2
        manifest["features"] = {
            feature: sorted(set(self.some(FEATURES[index + 1 :] + entries, 0.2)))
            for index, feature in enumerate(FEATURES)
        }
        if self.chance(0.8):
            manifest["features"]["default"] = self.some(FEATURES)
        if "build-dependencies" in manifest:
            self.files[f"{name}/build.rs"] = "fn main() {}"
        if name == "app":
            self.add_targets(manifest)
        else:
            manifest["lib"] = {"name": name.replace("-", "x")} if self.chance(0.2) else {}
            self.files[f"{name}/src/lib.rs"] = ""
        self.files[f"{name}/Cargo.toml"] = tomlkit.dumps(manifest)

    def add_targets(self, manifest):
        self.files[f"app/{self.kernel_file}"] = KERNEL
        for other in self.some(["src/lib.rs", "tests/check.rs", "examples/more/main.rs", "benches/time.rs"]):
            self.files[f"app/{other}"] = ""
        self.target = {"src/main.rs": ("bin", "app"), "src/bin/tool.rs": ("bin", "tool")}.get(
            self.kernel_file, ("example", "demo")
        )
        self.required = self.some(FEATURES, 0.2)
        if self.required:
            manifest[self.target[0]] = [{"name": self.target[1], "required-features": self.required}]
        if self.is_excluded and self.is_patched:
            manifest["patch"] = {"crates-io": {"outside": {"path": "../fork"}}}

    def add_root(self):
        workspace = {"members": ["lib-*"], "dependencies": self.shared}
        workspace |= {"exclude": ["app"]} if self.is_excluded else {"members": ["lib-*", "app"]}
        if resolver := self.random.choice(["1", "2", "3", None]):
            workspace["resolver"] = resolver
        root = {"workspace": workspace}
        outside = {"package": {"name": "outside", "version": "1.2.0"}, "features": {"default": ["a"]}}
        outside["features"] |= {feature: [] for feature in FEATURES}
        self.files["vendor/outside/Cargo.toml"] = tomlkit.dumps(outside)
        self.files["vendor/outside/src/lib.rs"] = ""
        self.files["vendor/outside/.cargo-checksum.json"] = '{"files": {}, "package": null}'
        if self.is_patched:
            root["patch"] = {"crates-io": {"outside": {"path": "fork"}}}
            outside["package"]["version"] = self.random.choice(["1.5.0", "1.5.0", "2.0.0"])
            self.files |= {"fork/Cargo.toml": tomlkit.dumps(outside), "fork/src/lib.rs": ""}
        self.files["Cargo.toml"] = tomlkit.dumps(root)
        config = {"source": {"crates-io": {"replace-with": "here"}, "here": {"directory": "vendor"}}}
        if self.chance(0.5):
            config["build"] = {"rustflags": self.random.choice([["--cfg", "one"], '--cfg=two="2"'])}
        if self.chance(0.3):
            config["target"] = {self.random.choice(PLATFORMS[:4]): {"rustflags": ["--cfg", "three"]}}
        self.files[".cargo/config.toml"] = tomlkit.dumps(config)
        if self.chance(0.2):
            self.files["app/.cargo/config.toml"] = '[build]\nrustflags = ["--cfg", "four"]\n'
            config.get("build", {}).update(rustflags=["--cfg", "one"])
            self.files[".cargo/config.toml"] = tomlkit.dumps(config)


def cargo(folder, *arguments):
    env = os.environ | {"RUSTC_BOOTSTRAP": "1", "CARGO_TARGET_DIR": str(folder.parent / "target")}
    done = subprocess.run(["cargo", *arguments, "--offline"], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def by_cargo(workspace, app):
    """For each crate on a path: its features, its edition, and the crates that it can name. And the `--cfg` options."""
    kind, name = workspace.target
    host = subprocess.run(["rustc", "--print=host-tuple"], capture_output=True, text=True, check=True).stdout.strip()
    selection = [f"--{kind}={name}", f"--features={','.join(workspace.requested + workspace.required)}"]
    selection += [] if workspace.has_default else ["--no-default-features"]
    graph = json.loads(cargo(app, "build", "--unit-graph", "-Zunstable-options", f"--target={host}", *selection))
    units = graph["units"]
    crates = {}
    for unit in units:
        if unit["platform"] and unit["mode"] == "build" and "/vendor/" not in unit["target"]["src_path"]:
            used = (edge for edge in unit["dependencies"] if units[edge["index"]]["mode"] == "build")
            names = {edge["extern_crate_name"]: units[edge["index"]]["target"]["src_path"] for edge in used}
            crates[unit["target"]["src_path"]] = (set(unit["features"]), unit["target"]["edition"], names)
    printed = cargo(app, "rustc", "--print=cfg", "-Zunstable-options", *selection).split()
    return crates, {option for option in printed if option.startswith(("one", "two", "three", "four"))}


def differences(project, truth):
    crates, options = truth
    if (ours := {str(option).replace(" ", "") for option in project.options}) != options:
        yield f"options {ours}, not {options}"
    specs = {crate.spec.root: crate.spec for crate in project.program.crates}
    for root, (features, edition, names) in crates.items():
        if root not in specs:
            yield f"{root} is missing"
            continue
        origin = project.origins[root]
        if (set(origin.features), origin.target.edition) != (features, edition):
            ours = f"{sorted(origin.features)} in {origin.target.edition}"
            yield f"{root} has {ours}, not {sorted(features)} in {edition}"
        outside = {entry.name_in_code for entry in origin.dependencies if entry.kind is not DependencyKind.BUILD}
        for name, path in names.items():
            is_right = (
                name in outside - specs[root].local.keys()
                if "/vendor/" in path
                else specs[root].local.get(name) == path
            )
            if not is_right:
                yield f"in {root}, `{name}` is not {path}"


async def compare(service, folder, seed):
    workspace = Workspace(seed)
    write(folder, workspace.files)
    app = folder / "app"
    features = (*workspace.requested, "default") if workspace.has_default else tuple(workspace.requested)
    context = LoadContext(Settings(Compile(features=features, default_features=workspace.has_default)))

    async def as_cargo_reads_it():
        return (await service.as_tools_read_it(await service.analyse(app / workspace.kernel_file, context))).project

    projects = {"our reader": (await service.analyse(app / workspace.kernel_file, context)).project}
    projects["no lock file"] = await as_cargo_reads_it()
    assert not list(folder.rglob("Cargo.lock")), "asking Cargo wrote to the project"
    truth = by_cargo(workspace, app)
    projects["a lock file"] = await as_cargo_reads_it()
    answers = service.tools.compilers.cargo.answers
    assert [reading.is_resolved for reading in answers.metadata.values()][-2:] == [False, True]
    assert list(answers.features.values())[-1], "Cargo told no features"
    return [f"{way}: {text}" for way, project in projects.items() for text in differences(project, truth)]


async def failures(seeds, folder):
    wrong = {}
    async with Service() as service:
        for seed in seeds:
            if found := await compare(service, folder / str(seed), seed):
                wrong[seed] = found
            service.keep_only(())
    return wrong


def main():
    seeds = range(int(sys.argv[1]), int(sys.argv[2]) + 1)
    with tempfile.TemporaryDirectory() as folder:
        wrong = asyncio.run(failures(seeds, Path(folder)))
    for seed, found in wrong.items():
        print(seed, *found, sep="\n  ")
    print(f"{len(seeds) - len(wrong)} of {len(seeds)} workspaces are read as Cargo builds them")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()

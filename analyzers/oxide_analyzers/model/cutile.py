"""Find the kernels of cuTile Rust. We do not read them, and say so.

`#[cutile::module]` makes a kernel of each function in its module that has an attribute called `entry`, whatever the
path before that name.
"""

from collections.abc import Iterator

from oxide_analyzers.model.names import Resolver, Space
from oxide_analyzers.model.program import Crate, Item, Program, Scope
from oxide_analyzers.syntax.declarations import GLOB
from oxide_analyzers.syntax.nodes import Path
from oxide_analyzers.syntax.parse import Parsed, per_file

CRATES = ("cutile", "cutile_macro")


def entries(program: Program) -> Iterator[Item]:
    resolver = Resolver(program, in_any_configuration=True)
    for crate in filter(_may_use_cutile, program.crates):
        for function in crate.functions:
            if function.declaration.attributes and function.name and _is_entry(function, resolver):
                yield function


def _may_use_cutile(crate: Crate) -> bool:
    is_dependency = any(package in CRATES for package in crate.spec.renamed.values())
    return is_dependency or any(map(_mentions_cutile, crate.files.values()))


@per_file
def _mentions_cutile(parsed: Parsed) -> bool:
    return b"cutile" in parsed.source.data


def _is_entry(function: Item, resolver: Resolver) -> bool:
    paths = [attribute.path for attribute in function.declaration.attributes]
    if any(_means(function.scope, path, "entry", resolver) for path in paths):
        return True
    return any(path[-1:] == ("entry",) for path in paths) and _is_in_module(function.scope, resolver)


def _is_in_module(scope: Scope, resolver: Resolver) -> bool:
    module = scope.item
    if module is None:
        return False
    paths = [attribute.path for attribute in module.declaration.attributes]
    return any(_means(module.scope, path, "module", resolver) for path in paths) or _is_in_module(
        module.scope, resolver
    )


def _means(scope: Scope, path: Path, name: str, resolver: Resolver) -> bool:
    """Whether an attribute is cuTile's of that name: by its path, through `use`, or through `use cutile::*`."""
    target = resolver.resolve(scope, path, Space.MACRO)
    if target is not None or path != (name,):
        return target in [(crate, name) for crate in CRATES]
    globs = (resolver.resolve(scope, (*entry.path, name), Space.MACRO) for entry in scope.imports.get(GLOB, ()))
    return any(imported in [(crate, name) for crate in CRATES] for imported in globs)

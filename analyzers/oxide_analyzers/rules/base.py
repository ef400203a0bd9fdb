"""What a rule is given, and what it gives back."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

from tree_sitter import Node

from oxide_analyzers.diagnostics import Severity, Thread
from oxide_analyzers.flow.collisions import Collision
from oxide_analyzers.flow.evaluation import Trial
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.layouts import Layout, layout_of
from oxide_analyzers.flow.scenarios import Scenario, leaves, scenarios_of
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Access, Launch, Trace
from oxide_analyzers.flow.values import Buffer, BufferKind, Pointer, parts_of
from oxide_analyzers.model.dialect import Generation, Meaning, SourceDetail
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Program, Site
from oxide_analyzers.syntax import nodes

Note = tuple[Site | None, str]


@dataclass(frozen=True, slots=True)
class Finding:
    site: Site
    severity: Severity
    message: str
    related: tuple[tuple[Site, str], ...]
    fix: tuple[str, tuple[tuple[Site, str], ...]] | None = None
    explains: tuple[Access, ...] = ()
    """Accesses whose collisions this is the cause of, so that they are not reported again."""
    trial: Trial | None = None
    threads: tuple[Thread, ...] = ()

    def naming(self, trial: Trial, *threads: Thread) -> "Finding":
        return replace(self, trial=trial, threads=threads)

    def showing(self, collision: Collision | None) -> "Finding":
        return self.naming(collision.trial, collision.second, collision.first) if collision else self

    def fixed_by(self, title: str, *edits: tuple[Site, str]) -> "Finding":
        return replace(self, fix=(title, edits)) if edits else self

    def explaining(self, *accesses: Access) -> "Finding":
        return replace(self, explains=accesses)


def error(site: Site, message: str, *related: Note) -> Finding:
    return finding(Severity.ERROR, site, message, *related)


def warning(site: Site, message: str, *related: Note) -> Finding:
    return finding(Severity.WARNING, site, message, *related)


def finding(severity: Severity, site: Site, message: str, *related: Note) -> Finding:
    notes = dict.fromkeys((where, text) for where, text in related if where is not None and where != site)
    return Finding(site, severity, message, tuple(notes))


class RuleContext:
    """One kernel, with everything that is known of its launches."""

    def __init__(
        self,
        program: Program,
        kernel: Kernel,
        trace: Trace,
        launches: Sequence[Launch],
        generations: tuple[Generation, ...],
        all_launches_seen: bool,
        arch: str | None,
    ) -> None:
        self.program, self.kernel, self.trace = program, kernel, trace
        self.generations = generations
        self.arch_number = int(arch[3:].rstrip("af")) if arch else None
        """90 for sm_90, if the user has named an architecture."""
        self.launches = [launch for launch in launches if not launch.result.may_be_meant_to_fail]
        """The launches that are meant to work."""
        self.scenarios: list[Scenario] = scenarios_of(trace, launches, assume=all_launches_seen)
        self.bench = GeometryGuesser(trace)
        self.explained: set[Access] = set()

    @property
    def name(self) -> str:
        return self.kernel.name

    @property
    def name_site(self) -> Site:
        return self.kernel.item.site(nodes.field(self.kernel.item.node, "name"))

    @property
    def kernel_note(self) -> Note:
        return self.name_site, f"`{self.name}` is defined here"

    def attribute_site(self, meaning: Meaning) -> Site | None:
        attribute = self.kernel.attributes.get(meaning)
        return self.kernel.item.site(attribute.node) if attribute else None

    def text(self, site: Site) -> str:
        """Source text for a message: on one line, and short."""
        text = " ".join(self.program.text(site).split())
        return text if len(text) <= 60 else f"{text[:57]}..."

    def argument_site(self, launch: Launch, *symbols: Term) -> Site:
        """The argument that gives the first of these symbols that any does."""
        pairs = list(zip(self.trace.parameters, launch.arguments or (), strict=False))
        for symbol in (leaf for term in symbols for leaf in leaves(term)):
            for parameter, argument in pairs:
                held = (
                    (parameter.length, parameter.buffer.width)
                    if isinstance(parameter, Pointer)
                    else parts_of(parameter)
                )
                if any(part is symbol for part in held):
                    return argument.site
        return launch.site

    def node(self, site: Site) -> Node | None:
        """The syntax that is exactly at a site. Code from a macro has none."""
        item = self.program.items[site.anchor]
        extent = (item.declaration.start + site.start, item.declaration.start + site.end)
        found = item.node.named_descendant_for_byte_range(*extent)
        is_exact = found is not None and found.byte_range == extent
        return found if found is not None and is_exact and found.type != "macro_invocation" else None

    def added_attribute(self, key: str, attribute: str) -> tuple[Site, str]:
        """An edit that puts an attribute last before a function."""
        item = self.program.items[key]
        start = item.node.start_byte
        return item.site_at(start, start), item.source.own_line(start, attribute)

    @property
    def launched(self) -> Iterator[tuple[Scenario, Launch]]:
        return ((scenario, scenario.launch) for scenario in self.scenarios if scenario.launch is not None)

    @cached_property
    def layouts(self) -> dict[Access, Layout]:
        """The writes to global memory that are at `row * stride + column`."""
        found = ((w, layout_of(self.trace, w)) for writes in self.global_writes.values() for w in writes)
        return {write: layout for write, layout in found if layout is not None}

    @cached_property
    def global_writes(self) -> dict[Buffer, list[Access]]:
        found = defaultdict(list)
        for access in self.trace.accesses:
            if access.writes and access.pointer.buffer.kind not in (BufferKind.SHARED, BufferKind.DYNAMIC_SHARED):
                found[access.pointer.buffer].append(access)
        return found


def launch_note(scenario: Scenario) -> Note:
    return scenario.launch.site if scenario.launch else None, "launched here"


def call_note(access: Access) -> Note:
    return next(iter(access.reach.calls), None), "reached from the kernel by this call"


Check = Callable[[RuleContext], Iterator[Finding]]
C = TypeVar("C", bound=Callable[..., object])


@dataclass(frozen=True)
class Rule(Generic[C]):
    name: str
    check: C
    is_symptom: bool = False
    """It runs after the rules that may name the cause of what it finds."""
    needs: SourceDetail = SourceDetail.WHOLE_BODY
    """It is applied only to kernels of which the analysis sees at least this much."""

    @property
    def manual(self) -> str:
        return inspect.getdoc(self.check) or ""

    @property
    def page(self) -> str:
        """The manual as Markdown."""
        return self.manual.replace("```rust bad", "Wrong:\n\n```rust").replace("```rust good", "Right:\n\n```rust")

    def example(self, kind: str) -> str:
        """The `bad` or the `good` example."""
        return self.manual.partition(f"```rust {kind}\n")[2].partition("```")[0]

    @property
    def manifest(self) -> str:
        """What its examples need in a Cargo.toml."""
        return self.manual.partition("```toml\n")[2].partition("```")[0]

    @property
    def summary(self) -> str:
        return " ".join(self.manual.split("\n\n")[0].split())


RULES: dict[str, Rule[Check]] = {}
"""Those that read the source."""


def rule(
    name: str, *, is_symptom: bool = False, needs: SourceDetail = SourceDetail.WHOLE_BODY
) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        RULES[name] = Rule(name, check, is_symptom, needs)
        return check

    return register

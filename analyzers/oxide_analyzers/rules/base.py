"""What a rule is given, and what it gives back."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.flow.scenarios import Bench, Scenario, scenarios_of
from oxide_analyzers.flow.trace import Access, Launch, Trace
from oxide_analyzers.flow.values import Buffer, Memory
from oxide_analyzers.model.dialect import Generation, Meaning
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


def error(site: Site, message: str, *related: Note) -> Finding:
    return finding(Severity.ERROR, site, message, *related)


def warning(site: Site, message: str, *related: Note) -> Finding:
    return finding(Severity.WARNING, site, message, *related)


def finding(severity: Severity, site: Site, message: str, *related: Note) -> Finding:
    notes = dict.fromkeys((where, text) for where, text in related if where is not None and where != site)
    return Finding(site, severity, message, tuple(notes))


class Subject:
    """One kernel, with everything that is known of its launches."""

    def __init__(
        self,
        program: Program,
        kernel: Kernel,
        trace: Trace,
        launches: Sequence[Launch],
        generations: tuple[Generation, ...],
        all_launches_seen: bool,
    ) -> None:
        self.program, self.kernel, self.trace = program, kernel, trace
        self.generations = generations
        self.launches = [launch for launch in launches if not launch.attempt.may_be_meant_to_fail]
        """The launches that are meant to work."""
        self.scenarios: list[Scenario] = scenarios_of(trace, launches, assume=all_launches_seen)
        self.bench = Bench(trace)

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

    @cached_property
    def global_writes(self) -> dict[Buffer, list[Access]]:
        found = defaultdict(list)
        for access in self.trace.accesses:
            if access.writes and access.pointer.buffer.memory not in (Memory.SHARED, Memory.DYNAMIC_SHARED):
                found[access.pointer.buffer].append(access)
        return found


def launch_note(scenario: Scenario) -> Note:
    return scenario.launch.site if scenario.launch else None, "launched here"


def call_note(access: Access) -> Note:
    return next(iter(access.reach.calls), None), "reached from the kernel by this call"


Check = Callable[[Subject], Iterator[Finding]]


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    check: Check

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
    def summary(self) -> str:
        return " ".join(self.manual.split("\n\n")[0].split())


RULES: dict[str, Rule] = {}


def rule(name: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        RULES[name] = Rule(name, check)
        return check

    return register

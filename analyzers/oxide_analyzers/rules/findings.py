"""What a rule about the source gives back. It holds sites and no spans, so it outlives edits elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from oxide_analyzers.diagnostics import Severity, Thread
from oxide_analyzers.flow.evaluation import Trial
from oxide_analyzers.flow.races import RaceWitness
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import MemoryAccess, Reachability
from oxide_analyzers.model.program import Site

Note = tuple[Site | None, str]
"""A remark on other code. One without a site is left out, so a rule need not test for that."""
SiteEdit = tuple[Site, str]
"""A range of text, and what to put there."""


class SiteFix(NamedTuple):
    title: str
    edits: tuple[SiteEdit, ...]


@dataclass(frozen=True, slots=True)
class Finding:
    site: Site
    severity: Severity
    message: str
    related: tuple[tuple[Site, str], ...]
    fix: SiteFix | None = None
    explains: tuple[MemoryAccess, ...] = ()
    """Accesses whose faults this is the cause of, so that they are not reported again."""
    trial: Trial | None = None
    """A launch that shows it, which the user can run."""
    threads: tuple[Thread, ...] = ()
    """Those that the message names."""

    def with_witness(self, trial: Trial, *threads: Thread) -> "Finding":
        return replace(self, trial=trial, threads=threads)

    def with_race(self, race: RaceWitness | None) -> "Finding":
        return self if race is None else self.with_witness(race.trial, race.second, race.first)

    def with_fix(self, title: str, edits: Sequence[SiteEdit]) -> "Finding":
        """With no edits, there is no fix."""
        return replace(self, fix=SiteFix(title, tuple(edits))) if edits else self

    def explaining(self, *accesses: MemoryAccess) -> "Finding":
        return replace(self, explains=accesses)


def finding(severity: Severity, site: Site, message: str, *notes: Note) -> Finding:
    related = [(note_site, text) for note_site, text in notes if note_site is not None and note_site != site]
    return Finding(site, severity, message, tuple(dict.fromkeys(related)))


def error(site: Site, message: str, *notes: Note) -> Finding:
    """For what is wrong under a launch that the source can make."""
    return finding(Severity.ERROR, site, message, *notes)


def warning(site: Site, message: str, *notes: Note) -> Finding:
    """For what is wrong unless a condition holds. The message names the condition."""
    return finding(Severity.WARNING, site, message, *notes)


def error_if(is_certain: bool) -> Severity:
    return Severity.ERROR if is_certain else Severity.WARNING


def launch_note(scenario: Scenario) -> Note:
    site = None if scenario.launch is None else scenario.launch.site
    return site, "launched here"


def call_note(reach: Reachability) -> Note:
    """For code in a helper."""
    site = reach.call_sites[0] if reach.call_sites else None
    return site, "reached from the kernel by this call"

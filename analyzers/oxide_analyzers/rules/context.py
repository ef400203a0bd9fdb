"""What a rule about the source is given."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from oxide_analyzers.flow.layouts import Layout, LayoutFinder
from oxide_analyzers.flow.race_search import RaceSearch
from oxide_analyzers.flow.scenarios import Scenario, certain_cases, scenarios_of
from oxide_analyzers.flow.terms import Term, leaves
from oxide_analyzers.flow.trace import Launch, MemoryAccess, Trace
from oxide_analyzers.flow.trials import TrialRunner
from oxide_analyzers.flow.values import Buffer, Pointer, Value, parts_of
from oxide_analyzers.model.dialect import Generation, Meaning
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item, Program, Site
from oxide_analyzers.ptx import architecture
from oxide_analyzers.rules.findings import Note, SiteEdit
from oxide_analyzers.syntax import nodes

_MAX_QUOTED_LENGTH = 60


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
        may_opt_in: bool,
    ) -> None:
        self.program = program
        self.kernel = kernel
        self.trace = trace
        self.generations = generations
        """Those of cuda-oxide's API that the kernel may be written for, the likeliest first."""
        self.arch_number = architecture.number(arch) if arch else None
        """90 for sm_90, if the user has named an architecture."""
        self.may_opt_in = may_opt_in
        """Whether the host may ask the driver for more shared memory than a block gets by default."""
        meant_to_work = [launch for launch in launches if not launch.result.may_be_meant_to_fail]
        self.launches = [case for launch in meant_to_work for case in certain_cases(launch)]
        """Each case of the launches that are meant to work, even of those that the driver would refuse."""
        self.scenarios = scenarios_of(trace, launches, assume=all_launches_seen)
        """The distinct launches that can run. If there is certainly none, any that the contract allows."""
        self.trials = TrialRunner(trace)
        self.guesser = self.trials.guesser
        self.explained: set[MemoryAccess] = set()
        """The accesses that an earlier rule has blamed on something. One cause is to give one finding."""

    # The kernel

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

    @cached_property
    def global_writes(self) -> dict[Buffer, list[MemoryAccess]]:
        """The writes to global memory that are not atomic, by buffer."""
        writes = defaultdict(list)
        for access in self.trace.accesses:
            if access.writes and not access.buffer.is_shared:
                writes[access.buffer].append(access)
        return dict(writes)

    @cached_property
    def layouts(self) -> dict[MemoryAccess, Layout]:
        """Those of the global writes that are at `row * stride + column`."""
        finder = LayoutFinder(self.trace)
        layouts = {}
        for writes in self.global_writes.values():
            for write in writes:
                if layout := finder.layout_of(write):
                    layouts[write] = layout
        return layouts

    # Its launches

    def launched_scenarios(self) -> Iterator[tuple[Scenario, Launch]]:
        """The scenarios that come from a launch in the source."""
        for scenario in self.scenarios:
            if scenario.launch is not None:
                yield scenario, scenario.launch

    def races(
        self, scenario: Scenario, writes: Sequence[MemoryAccess], reads: Sequence[MemoryAccess] | None = None
    ) -> RaceSearch:
        """A search for races among the writes, or else between the reads and the writes."""
        return RaceSearch(self.trials, scenario, writes, reads)

    def on_read_axes(self, scenario: Scenario) -> Scenario:
        """A scenario without the axes that the kernel never reads. A launch that uses one is for launch-rank."""
        return scenario.flattened(self.guesser.unread_axes)

    def argument_site(self, launch: Launch, *roots: Term) -> Site:
        """The argument that gives the first symbol in these terms that any gives, or else the launch."""
        passed = self.trace.pair_with_arguments(launch)
        for root in roots:
            for symbol in leaves(root):
                for parameter, argument in passed:
                    if _has_symbol(parameter, symbol):
                        return argument.site
        return launch.site

    # The source

    def quote(self, site: Site) -> str:
        """Source text for a message: in backticks, on one line, and short."""
        text = " ".join(self.program.text(site).split())
        if len(text) > _MAX_QUOTED_LENGTH:
            text = f"{text[: _MAX_QUOTED_LENGTH - 3]}..."
        return f"`{text}`"

    def syntax_at(self, site: Site) -> Node | None:
        """The syntax that is exactly at a site, for a fix to look at. Code from a macro has none."""
        item = self.program.items[site.anchor]
        byte_range = (item.declaration.start + site.start, item.declaration.start + site.end)
        node = item.node.named_descendant_for_byte_range(*byte_range)
        if node is None or node.byte_range != byte_range or node.type == "macro_invocation":
            return None
        return node


def add_attribute(function: Item, attribute: str) -> SiteEdit:
    """An edit that puts an attribute last before a function."""
    start = function.node.start_byte
    return function.site_at(start, start), function.source.own_line(start, attribute)


def _has_symbol(parameter: Value, symbol: Term) -> bool:
    if isinstance(parameter, Pointer):
        return symbol is parameter.length or symbol is parameter.buffer.width
    return any(part is symbol for part in parts_of(parameter))

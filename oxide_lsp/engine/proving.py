"""Prove a kernel for all sizes, or else for its launches; and tell a fault from a condition on the proof."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.flow import scenarios
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.prover.task import PROPERTIES, Input, Setting, Status, Verdict
from oxide_analyzers.rules.wording import shape
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import launch_settings, proofs, violations
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.proofs import Proof
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.launch import default_sizes, plan
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.run import prover
from oxide_lsp.run.prover import Verdicts

_GENERAL_SHARE = 0.15
_MOST_LAUNCHES = 16


async def prove(
    tools: Tools,
    snapshot: Snapshot,
    kernel: Kernel,
    name: str | None = None,
    choices: LaunchOptions | None = None,
    assumed: Sequence[str] = (),
) -> list[Proof]:
    """One for each instance."""
    preparer = Preparer(tools, snapshot, kernel, name)
    entries = [await preparer.for_prover(entry) for entry in await preparer.entries()]
    return [
        await _Proving(tools, snapshot, kernel, preparer, entry, choices or LaunchOptions(), tuple(assumed)).proof()
        for entry in entries
    ]


async def with_findings(tools: Tools, snapshot: Snapshot, kernel: Kernel) -> tuple[list[Proof], list[Diagnostic]]:
    proved = await prove(tools, snapshot, kernel)
    return proved, [finding for proof in proved for finding in violations.findings(snapshot, kernel, proof)]


@dataclass(frozen=True)
class _Proving:
    tools: Tools
    snapshot: Snapshot
    kernel: Kernel
    preparer: Preparer
    entry: Entry
    choices: LaunchOptions
    assumed: tuple[str, ...]

    @cached_property
    def _inputs(self) -> tuple[Input, ...]:
        return prover.inputs_of(self.entry)

    async def proof(self) -> Proof:
        trace, is_chosen = self.preparer.trace(self.entry), bool(self.choices.grid or self.choices.block)
        known = scenarios.scenarios_of(trace, [] if is_chosen else self.preparer.launches(self.entry), assume=False)
        if len(known) > _MOST_LAUNCHES:
            unknown = Verdict(Status.UNKNOWN, f"it has over {_MOST_LAUNCHES} different launches")
            return Proof(self.entry, dict.fromkeys(PROPERTIES, unknown), is_launched=True)
        found = [await self._under(scenario) for scenario in known or [scenarios.implied(trace.contract)]]
        verdicts = {name: proofs.worst([one[name] for one in found]) for name in PROPERTIES}
        is_launched = is_chosen or (bool(known) and all(None not in scenario.block for scenario in known))
        return proofs.of(self.entry, verdicts, is_launched)

    async def _decide(
        self, setting: Setting, names: Sequence[str], share: float = 1, searches: bool = True
    ) -> Verdicts:
        entry, seconds = self.entry, self.snapshot.project.settings.prove.timeout * share
        return await self.tools.prover.decide(
            entry.ptx, entry.signature.entry, self._inputs, setting, names, seconds, searches
        )

    async def _under(self, scenario: Scenario) -> Verdicts:
        trace = self.preparer.trace(self.entry)
        choices = self.choices
        launches = [scenario.launch] if scenario.launch else []
        inputs = {one.name for one in self._inputs}
        likely = default_sizes.candidates(
            trace, launches, default_sizes.SizeConstraints(choices.grid, choices.block, {}, 2**63)
        )[0]
        is_blind = (
            likely.block == (1, 1, 1) and None in scenario.block and "%tid.x" in self.entry.ptx and not choices.block
        )
        general = launch_settings.general(
            trace, self.entry.ptx, inputs, (256, 1, 1) if is_blind else likely.block, likely.grid, scenario
        )
        general = replace(
            general, grid=choices.grid or general.grid, shared_bytes=choices.shared_bytes or general.shared_bytes
        )
        general = replace(general, conditions=(*general.conditions, *self.assumed))
        required = [f"`{text}`" for text in (*(clause.text for clause in trace.contract.requires), *self.assumed)]
        said = [proofs.geometry(general), *required]
        verdicts = proofs.assuming(await self._decide(general, PROPERTIES, _GENERAL_SHARE, searches=False), said)
        own = launch_settings.launched(general, inputs, scenario) if scenario.launch else general
        if scenario.launch:
            said = [f"it is launched as at {proofs.place(self.snapshot, scenario.launch)}", *required]
        verdicts |= proofs.assuming(
            await self._decide(own, [n for n, one in verdicts.items() if one.status is not Status.PROVED]), said
        )
        if violated := {name: one for name, one in verdicts.items() if one.status is Status.VIOLATED}:
            verdicts |= await self._at_usual_sizes(own, launches, violated, inputs)
        return verdicts

    async def _at_usual_sizes(
        self, own: Setting, launches: list[Launch], violated: Verdicts, inputs: set[str]
    ) -> Verdicts:
        """A fault that needs sizes which nothing says the kernel gets is a condition on the proof."""
        planned = plan.of(self.entry, self.choices, is_cooperative=False)
        sizes = await self.preparer.sizes(planned, launches, 2**63)
        fixed = {text.partition(" == ")[0] for text in own.conditions if proofs.is_constant(text)}
        numbers = {name: value for name, value in planned.numbers(sizes).items() if name in inputs - fixed}
        if not numbers and None not in own.grid:
            return violated
        x, y, z = (extent or usual for extent, usual in zip(own.grid, sizes.grid, strict=True))
        chosen = [f"{name} == {value}" for name, value in numbers.items()]
        usual = await self._decide(replace(own, grid=(x, y, z), conditions=(*own.conditions, *chosen)), list(violated))
        limit = ", ".join([f"grid {shape((x, y, z))}, block {shape(own.block)}", *(f"`{one}`" for one in chosen)])
        found = {}
        for name, verdict in usual.items():
            condition = f"{proofs.CONDITION} {proofs.described(violated[name])}"
            if verdict.status is Status.PROVED:
                found[name] = replace(verdict, assumptions=(f"it runs with {limit}", condition, *verdict.assumptions))
            else:
                found[name] = verdict if verdict.status is Status.VIOLATED else replace(verdict, reason=condition)
        return found

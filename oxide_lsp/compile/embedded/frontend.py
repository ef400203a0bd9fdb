"""Get rustc to compile as many of a crate's kernels as it will.

Each round cuts a view for the kernels that are left. What fails in it is left out of the next, and a stub that a
kernel turns out to call gets its body.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.program import Crate, Item
from oxide_analyzers.text import Derived, Source
from oxide_lsp.compile.embedded import invocations, reuse, rustc, syntax_errors
from oxide_lsp.compile.embedded.blame import Blame, Blamed
from oxide_lsp.compile.embedded.lines import Files
from oxide_lsp.compile.embedded.lower import Lowered, Wanted
from oxide_lsp.compile.embedded.planning import Planned
from oxide_lsp.compile.embedded.reuse import Fingerprint
from oxide_lsp.compile.embedded.slicing.faults import HAS_ERRORS, Fault
from oxide_lsp.compile.embedded.slicing.growth import Faults, Slice, Slicer
from oxide_lsp.compile.embedded.slicing.view import STUB_SYMBOL, DeviceView, view_of
from oxide_lsp.compile.embedded.units import Unit
from oxide_lsp.compile.messages import Error
from oxide_lsp.compile.result import Line, Request
from oxide_lsp.workers.threads import Cancellation
from oxide_lsp.workspace.cargo import Dependency
from oxide_lsp.workspace.questions import ScriptQuestion

_MAX_ROUNDS = 40

RunRustc = Callable[[rustc.Call], Awaitable[rustc.Output]]
LowerIr = Callable[[Sequence[str], Files, Sequence[Wanted]], Awaitable[list[Lowered | str]]]
"""From the IR of a crate and of those that it links, to a module for each entry, or why there is none."""


@dataclass(slots=True)
class CompiledUnit:
    modules: list[tuple[Planned, Lowered | str]]
    made_from: Fingerprint


@dataclass(slots=True)
class FrontEndResult:
    compiled: dict[Unit, CompiledUnit] = field(default_factory=dict)
    failed: dict[Unit, Fault] = field(default_factory=dict)
    diagnostics: dict[Diagnostic, None] = field(default_factory=dict)
    awaited_scripts: dict[ScriptQuestion, None] = field(default_factory=dict)
    wants_more_dependencies: bool = False
    """It stopped early, since a kernel needs a crate that can be linked and is not."""

    @property
    def depends_on_generation(self) -> bool:
        """Whether another generation of the API might accept what this one rejected."""
        return any(fault.diagnostics and not fault.is_syntax for fault in self.failed.values())


class FrontEnd:
    """Compiles some units of one crate, against one library."""

    def __init__(
        self,
        request: Request,
        crate: Crate,
        slicer: Slicer,
        cancellation: Cancellation,
        run_rustc: RunRustc,
        lower: LowerIr,
        link_next_time: Callable[[Iterable[Dependency]], bool],
    ) -> None:
        self._request = request
        self._crate = crate
        self._slicer = slicer
        self._experience = slicer.experience
        self._in_thread = cancellation.run
        self._run_rustc = run_rustc
        self._lower = lower
        self._link_next_time = link_next_time
        self._result = FrontEndResult()
        self._faults = Faults()
        self._calls: dict[Unit, set[Item]] = {}
        """The guessed functions that each unit is known to call."""
        self._syntax_checked: set[syntax_errors.Suspect] = set()
        self._goes_one_by_one = False
        """Set after an error that we cannot place, so that it costs only the units that have it."""

    async def compile(self, units: Sequence[Unit]) -> FrontEndResult:
        result = self._result
        if self._request.only is None:
            await self._report_swallowed_kernels()
        self._faults = Faults(remembered=self._experience.left_out)
        for _ in range(_MAX_ROUNDS + len(units)):
            waiting = [unit for unit in units if unit not in result.compiled and unit not in result.failed]
            if not waiting or result.wants_more_dependencies:
                return result
            await self._round(waiting[:1] if self._goes_one_by_one else waiting)
        problem = "reaches more broken code than the preview can sort out; mend what `cargo check` reports"
        result.failed |= {unit: Fault(None, problem) for unit in waiting if unit not in result.compiled}
        return result

    async def _round(self, waiting: list[Unit]) -> None:
        slice_ = await self._in_thread(partial(self._slicer.slice, [unit.item for unit in waiting], self._faults))
        if await self._fail_units(waiting) or await self._find_syntax_errors(slice_):
            return
        self._result.awaited_scripts |= dict.fromkeys(
            fault.script for fault in slice_.left_out.values() if fault.script
        )
        cut = partial(view_of, self._request, self._slicer.graph, slice_, waiting, self._experience.bad_features)
        view = await self._in_thread(cut)
        outputs = await self._compile_crates(view, slice_)
        failing, last = list(outputs.items())[-1]
        if last.errors:
            await self._in_thread(
                partial(self._take_errors, Blame(self._slicer, slice_, view, failing), last.errors, waiting)
            )
        else:
            await self._take_ir([output.ir or "" for output in reversed(outputs.values())], view, slice_, waiting)

    # Failures

    async def _fail_units(self, waiting: list[Unit]) -> bool:
        """Settles the units that need faulty code. Tells whether there were any."""
        failing = {unit: fault for unit in waiting if (fault := self._fault_of(unit))}
        if any(fault.is_remembered for fault in failing.values()):
            self._experience.left_out = frozenset()
            self._faults = Faults()
            return True
        for unit, fault in failing.items():
            self._result.failed[unit] = fault
            for reached in await self._in_thread(partial(self._faults_reached_by, unit)):
                self._result.diagnostics |= dict.fromkeys(reached.diagnostics)
            if fault.script is not None:
                self._result.awaited_scripts[fault.script] = None
            if self._link_next_time(fault.dependencies):
                self._result.wants_more_dependencies = True
        return bool(failing)

    def _fault_of(self, unit: Unit) -> Fault | None:
        called = sorted(self._calls.get(unit, ()), key=lambda function: function.key)
        return next(filter(None, map(self._faults.of, (unit.item, *called))), None)

    def _faults_reached_by(self, unit: Unit) -> list[Fault]:
        """A kernel with an error of its own may call a helper with another."""
        needed = self._slicer.graph.certainly_needed([unit.item, *self._calls.get(unit, ())], self._slicer.checkpoint)
        return [fault for piece in needed if (fault := self._faults.of(piece))]

    async def _report_swallowed_kernels(self) -> None:
        for suspect in syntax_errors.swallowed_kernels(self._crate):
            if diagnostic := await self._check_syntax(suspect, self._crate):
                self._result.diagnostics[diagnostic] = None

    async def _find_syntax_errors(self, slice_: Slice) -> bool:
        has_found = False
        for suspect in await self._in_thread(lambda: list(syntax_errors.suspects_in(slice_))):
            item = suspect.item
            if item is None or suspect in self._syntax_checked:
                continue
            self._syntax_checked.add(suspect)
            if diagnostic := await self._check_syntax(suspect, item.scope.crate):
                self._faults.add(item, Fault(item, HAS_ERRORS, (diagnostic,), is_syntax=True), is_in_body=False)
                has_found = True
        return has_found

    async def _check_syntax(self, suspect: syntax_errors.Suspect, crate: Crate) -> Diagnostic | None:
        return await syntax_errors.check(suspect, self._request.project.origin(crate).target.edition, self._run_rustc)

    def _take_errors(self, blame: Blame, errors: Sequence[Error], waiting: list[Unit]) -> None:
        if bad_features := blame.bad_features(errors) - self._experience.bad_features:
            self._experience.bad_features |= bad_features
            return
        if blame.learn_what_is_missing(errors):
            return
        all_blamed = blame.blamed(errors)
        news = [blamed for blamed in all_blamed if self._add_fault(blamed)]
        if not news and len(waiting) > 1:
            self._goes_one_by_one = True
        elif not news:
            self._result.failed |= dict.fromkeys(waiting, all_blamed[0].fault)

    def _add_fault(self, blamed: Blamed) -> bool:
        piece = blamed.piece
        if piece is None or not self._faults.add(piece, blamed.fault, blamed.is_in_body):
            return False
        self._experience.note_failure(piece, is_left_out=not blamed.is_in_body)
        return True

    # Compiling

    async def _compile_crates(self, view: DeviceView, slice_: Slice) -> dict[Crate, rustc.Output]:
        """Up to the first that fails."""
        outputs: dict[Crate, rustc.Output] = {}
        for crate in view.files:
            surroundings = self._slicer.graph.surroundings
            make_call = partial(invocations.call_for, self._request, surroundings, view, crate, outputs, slice_)
            outputs[crate] = await self._run_rustc(await self._in_thread(make_call))
            if outputs[crate].errors:
                break
        return outputs

    async def _take_ir(self, texts: list[str], view: DeviceView, slice_: Slice, waiting: list[Unit]) -> None:
        modules: dict[Unit, list[tuple[Planned, Lowered | str]]] = {unit: [] for unit in waiting}
        if view.planned:
            files = await self._in_thread(partial(self._real_lines, view))
            lowered = await self._lower(texts, files, [planned.wanted for planned in view.planned])
            for planned, module in zip(view.planned, lowered, strict=True):
                modules[planned.unit].append((planned, module))
        await self._in_thread(partial(self._settle, modules, view, slice_))

    def _settle(
        self, modules: dict[Unit, list[tuple[Planned, Lowered | str]]], view: DeviceView, slice_: Slice
    ) -> None:
        """A unit is done unless it calls a stub."""
        bodies = frozenset(function.key for function in slice_.with_body)
        for unit, lowered in modules.items():
            texts = (module.text for _, module in lowered if isinstance(module, Lowered) and view.stubs)
            stubs = {view.stubs[symbol] for text in texts for symbol in STUB_SYMBOL.findall(text)}
            if stubs:
                self._calls.setdefault(unit, set()).update(stubs)
                self._experience.called |= {function.key for function in stubs}
            else:
                self._result.compiled[unit] = CompiledUnit(lowered, reuse.fingerprint(self._slicer, unit.item, bodies))

    def _real_lines(self, view: DeviceView) -> Files:
        """For each file of the view, None if it is a real one, and else the real line behind each of its lines."""
        sources = (file.original for files in view.files.values() for file in files.values())
        return {source.path: self._lines_behind(source) for source in sources}

    def _lines_behind(self, source: Source) -> tuple[Line | None, ...] | None:
        if not isinstance(source, Derived):
            return None
        lines = []
        for number in range(len(source.line_starts)):
            code = source.code_on(number)
            origin = next((span for _, span in source.pieces(code.start, code.end) if span), None)
            lines.append(self._request.analysis.program.line(origin) if origin else None)
        return tuple(lines)

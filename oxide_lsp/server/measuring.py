"""The commands that profile and tune a kernel."""

from dataclasses import replace
from pathlib import Path

from oxide_lsp.engine.run_inputs import RunInputs
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.variants import TunedKernel
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating.estimator import gpu_named
from oxide_lsp.executors.stopping import unless_stopped
from oxide_lsp.features import profiling, tuning
from oxide_lsp.features.tuning import TuningJob
from oxide_lsp.render import profiles
from oxide_lsp.render import tuning as tables
from oxide_lsp.server import running
from oxide_lsp.server.run_targets import resolved
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import CommandTarget
from oxide_lsp.tuning.profiled import ProfiledLaunch
from oxide_lsp.tuning.results import TuningResult
from oxide_lsp.tuning.sweep import SweepRequest
from oxide_lsp.workspace.runs import SavedRun


async def profile(ls: Session, path: str, target: CommandTarget) -> Answer:
    async with running.job_of(ls, "Profiling", path, target) as job:
        acting, choices, saved = await unless_stopped(resolved(ls, path, target), job.stop)
        inputs = RunInputs(acting.snapshot, choices, saved)
        name = _kernel_name(target, saved)
        work = profiling.profile_kernel(
            ls.engine.tools, acting.snapshot, acting.kernel, name, choices, None, job.progress
        )
        profiled = await unless_stopped(work, job.stop)
    why_outdated = running.reason_outdated(ls, inputs)
    answer = {
        **profiles.as_json(profiled),
        **_for_display(ls, acting.snapshot, profiled),
        "uri": target.uri,
        "id": ls.runs.keep_inputs(inputs),
        "outdated": why_outdated,
    }
    message = running.dated(profiles.headline(profiled), why_outdated)
    return answer if target.quiet else ls.tell("profileResult", answer, message)


def _kernel_name(target: CommandTarget, saved: SavedRun | None) -> str | None:
    return target.kernel or (saved.kernel if saved else None)


def _for_display(ls: Session, snapshot: Snapshot, profiled: ProfiledLaunch) -> Answer:
    sources = snapshot.project.program.sources
    annotations = []
    for line in profiles.shown_lines(profiled):
        path, number = line.line
        annotation = {
            "uri": ls.positions.uri(path),
            "line": number,
            "code": profiles.code_of(line, sources),
            "share": line.share,
            "brief": profiles.brief(line),
            "details": profiles.details(line),
        }
        annotations.append(annotation)
    return {
        "headline": profiles.headline(profiled),
        "summary": profiles.summary(profiled),
        "annotations": annotations,
        "text": profiles.as_text(profiled, sources),
    }


async def tune(ls: Session, path: str, target: CommandTarget) -> Answer:
    """A sweep takes minutes, so a client that can ask its user what to try gets a proposal first."""
    if target.sweep is None and ls.supports("experimental", "oxide", "tuningProposal"):
        proposal = await _proposal(ls, path, target)
        return proposal if target.quiet else ls.tell("tuningProposal", proposal, "")
    async with running.job_of(ls, "Tuning", path, target) as job:
        tuning_job, inputs = await unless_stopped(_tuning_job(ls, path, target), job.stop)
        result_id = ls.runs.keep_inputs(inputs)

        def described(result: TuningResult, is_finished: bool) -> Answer:
            return {
                **tables.as_json(result),
                "text": tables.as_text(result) if is_finished else tables.as_text_so_far(result),
                "finished": is_finished,
                "uri": target.uri,
                "job": target.job,
                "id": result_id,
                "outdated": running.reason_outdated(ls, inputs),
            }

        def listen(result: TuningResult) -> None:
            job.progress(tables.progress(result))
            if ls.supports("experimental", "oxide", "tuningResult"):
                ls.protocol.notify("oxide/tuningResult", described(result, is_finished=False))

        swept = await tuning.tune(ls.engine.tools, tuning_job, listen, job.stop)
    answer = described(swept.result, is_finished=True)
    message = running.dated("; ".join(tables.conclusions(swept.result)), answer["outdated"])
    return answer if target.quiet else ls.tell("tuningResult", answer, message)


async def _proposal(ls: Session, path: str, target: CommandTarget) -> Answer:
    async with running.job_of(ls, "Looking for what to tune in", path, target) as job:
        acting, _, saved = await unless_stopped(resolved(ls, path, target), job.stop)
        tuned = TunedKernel(acting.snapshot, path, _kernel_name(target, saved))
        parameters = await unless_stopped(tuning.proposed_parameters(ls.engine.tools, tuned), job.stop)
    others = [kernel for kernel in acting.snapshot.kernels_in(path) if kernel.key != acting.kernel.key]
    return {
        "uri": target.uri,
        "kernel": tuned.name or acting.snapshot.label(acting.kernel),
        "vary": [str(parameter) for parameter in parameters],
        "others": [acting.snapshot.label(kernel) for kernel in others],
    }


async def _tuning_job(ls: Session, path: str, target: CommandTarget) -> tuple[TuningJob, RunInputs]:
    """The geometry may be formulas here, so it is not read as a run's is."""
    acting, choices, saved = await resolved(ls, path, replace(target, grid=None, block=None, shared=None))
    snapshot = acting.snapshot
    settings = snapshot.project.settings
    tuned = TunedKernel(snapshot, path, _kernel_name(target, saved))
    request = replace(
        target.sweep or SweepRequest(),
        grid=_as_text(target.grid),
        block=_as_text(target.block),
        shared=_as_text(target.shared),
    )
    tuning_job = TuningJob(
        tuned,
        request,
        choices,
        others=[tuned.beside(name) for name in request.against],
        last_save=await _last_save(ls, tuned) if request.against_saved else None,
        gpu=await ls.engine.tools.executors.chosen_gpu(target.on or settings.run.on, settings.run.device),
        estimated_gpu=gpu_named(settings.cost.gpu),
    )
    return tuning_job, RunInputs(snapshot, choices, saved)


def _as_text(given: object) -> str | None:
    if isinstance(given, list):
        return ",".join(map(str, given))
    return None if given is None else str(given)


async def _last_save(ls: Session, tuned: TunedKernel) -> TunedKernel:
    saved = await ls.engine.as_saved(tuned.snapshot, tuned.path)
    name = tuned.name or tuned.snapshot.label(tuned.snapshot.kernel(tuned.path, None))
    if saved is None:
        raise ToolError(f"{Path(tuned.path).name} has no kernels as it is saved, so there is nothing to compare with")
    return TunedKernel(saved, tuned.path, name)

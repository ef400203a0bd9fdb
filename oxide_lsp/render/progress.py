"""How far a long run on the emulator has come."""

from oxide_analyzers.emulator.progress import LaunchProgress
from oxide_analyzers.rules.wording import count
from oxide_lsp.executors.progress import RunProgress

_UNITS = (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))
_IMPLAUSIBLE_SECONDS = 30 * 86400


def describe_progress(progress: RunProgress) -> str:
    text = "running on the emulator"
    if progress.pass_count > 1:
        text += f" (pass {progress.pass_number} of {progress.pass_count})"
    launch = progress.launch
    text += f": {launch.seconds:.0f} s, {_finished_blocks(launch)}"
    if launch.seconds_left is not None:
        text += f", about {_duration(launch.seconds_left)} to go"
    return text


def describe_timeout(progress: LaunchProgress | None) -> str:
    """What to make of a run that was stopped at this point."""
    if progress is None or progress.seconds_left is None:
        return "look for an infinite loop, pass smaller sizes, or raise `run.timeout`"
    text = f"it was advancing, with {_finished_blocks(progress)}, "
    text += f"and would take about {_duration(progress.seconds + progress.seconds_left)} or more in all: "
    if progress.seconds_left > _IMPLAUSIBLE_SECONDS:
        return text + "check the loop's bound, which may have wrapped round"
    return text + "raise `run.timeout`, or pass smaller sizes"


def _finished_blocks(progress: LaunchProgress) -> str:
    return f"{progress.finished_blocks} of {count(progress.block_count, 'block')} finished"


def _duration(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return count(round(seconds / length), unit)
    return f"{max(1, round(seconds))} s"

"""What `oxide-lsp test` says of each saved run."""

from typing import Any

from oxide_lsp.errors import ToolError
from oxide_lsp.executors.result import SavedRunResult
from oxide_lsp.render import run_mismatches, run_text


def as_json(tested: SavedRunResult) -> dict[str, Any]:
    return {
        "name": tested.saved.name,
        "file": tested.saved.path,
        "kernel": tested.saved.kernel,
        "status": tested.status.value,
        "device": _device_name(tested),
        "messages": _messages(tested),
    }


def as_text(tested: SavedRunResult) -> str:
    subject = tested.saved.kernel
    if device_name := _device_name(tested):
        subject += f", on {device_name}"
    return "\n  ".join([f"{tested.status}: {tested.saved.name} ({subject})", *_messages(tested)])


def _device_name(tested: SavedRunResult) -> str | None:
    return None if isinstance(tested.result, ToolError) else tested.result.outcome.device.name


def _messages(tested: SavedRunResult) -> list[str]:
    result = tested.result
    if isinstance(result, ToolError):
        return [str(result)]
    description = result.launch.description
    messages = [run_text.diagnostic_line(diagnostic) for diagnostic in description.diagnostics]
    messages += run_text.finding_lines(description, result.outcome.findings)
    messages += [run_mismatches.describe_mismatch(mismatch) for mismatch in result.mismatches or ()]
    if not tested.saved.expect:
        messages.append("nothing is expected of its outputs")
    return messages

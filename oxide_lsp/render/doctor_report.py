"""The doctor's report, as text and as JSON."""

import re
from typing import Any

from oxide_lsp.doctor.report import FEATURES, DoctorReport, PrerequisiteStatus


def as_json(report: DoctorReport) -> dict[str, Any]:
    features = []
    for feature in FEATURES:
        missing = [prerequisite.value for prerequisite in report.missing_for(feature)]
        features.append({"name": feature, "works": not missing, "lacks": missing})
    checks = [
        {"name": prerequisite.value, "ok": status.is_met, "detail": _detail(status), "fix": status.fix}
        for prerequisite, status in report.statuses.items()
    ]
    return {"features": features, "checks": checks}


def as_text(report: DoctorReport) -> str:
    lines = ["Features"]
    for feature in FEATURES:
        if missing := report.missing_for(feature):
            lines.append(f"  no   {feature} (needs {', '.join(missing)})")
        else:
            lines.append(f"  yes  {feature}")

    lines += ["", "Tools"]
    for prerequisite, status in report.statuses.items():
        answer = "yes" if status.is_met else "no "
        lines.append(f"  {answer}  {prerequisite}: {_detail(status)}")
        if status.fix:
            lines.append(f"       fix: {status.fix}")
    return "\n".join(lines)


def _detail(status: PrerequisiteStatus) -> str:
    """Of an error only the first sentence is shown. The rest is advice, and the fix stands for that."""
    if status.is_met:
        return status.detail
    return re.split(r"\. (?=[A-Z])", status.detail)[0]

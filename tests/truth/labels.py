"""What is true of a program, and how a case says so.

A case has a line `// truth: KINDS | why` in one of its Rust files. KINDS is `clean`, `data`, `exit`, or a list of
`race`, `bounds`, `barrier` and `fault` with commas. A line `// rule: NAME` says which rule must report the fault.
"""

import re
from dataclasses import dataclass
from enum import StrEnum


class Fault(StrEnum):
    RACE = "race"
    BOUNDS = "bounds"
    BARRIER = "barrier"
    OTHER = "fault"
    """One that is none of the prover's three properties, such as a panic or a launch that the driver refuses."""


class Caveat(StrEnum):
    """Why a program with no fault may get a warning, and need not be proved."""

    DATA = "data"
    """It is right only for the data that it gets."""
    EXIT = "exit"
    """Some threads exit without reaching a barrier, which is legal."""


@dataclass(frozen=True)
class Truth:
    faults: frozenset[Fault] = frozenset()
    caveat: Caveat | None = None
    rule: str | None = None

    @property
    def is_clean(self):
        return not self.faults and self.caveat is None

    def __str__(self):
        return ", ".join(sorted(self.faults)) or self.caveat or "clean"


class LabelError(Exception):
    pass


def parse_label(source):
    label = re.search(r"^// truth:([^|\n]*)", source, re.MULTILINE)
    if label is None:
        raise LabelError("it has no line `// truth: KINDS | why`")
    kinds = label[1].strip()
    if kinds == "clean":
        return Truth()
    if kinds in list(Caveat):
        return Truth(caveat=Caveat(kinds))
    try:
        faults = frozenset(Fault(kind.strip()) for kind in kinds.split(","))
    except ValueError:
        raise LabelError(f"`{kinds}` is not clean, {', '.join(Caveat)}, or a list of {', '.join(Fault)}") from None
    rule = re.search(r"^// rule: *(\S+)", source, re.MULTILINE)
    return Truth(faults, rule=rule[1] if rule else None)

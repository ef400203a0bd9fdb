"""A rule is a function with a name. Its docstring is its manual, for `explain`, the docs and SARIF alike.

A manual starts with a summary of one sentence, and ends with two fenced examples: `rust bad` and `rust good`.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding

SourceCheck = Callable[[RuleContext], Iterator[Finding]]
CheckT = TypeVar("CheckT", bound=Callable[..., object])


@dataclass(frozen=True)
class Rule(Generic[CheckT]):
    name: str
    check: CheckT
    is_symptom: bool = False
    """It runs after the rules that may name the cause of what it finds. See `RuleContext.explained`."""
    needs: SourceDetail = SourceDetail.WHOLE_BODY
    """It is applied only to kernels of which the analysis sees at least this much."""

    @property
    def manual(self) -> str:
        return inspect.getdoc(self.check) or ""

    @property
    def summary(self) -> str:
        first_paragraph, _, _ = self.manual.partition("\n\n")
        return " ".join(first_paragraph.split())

    @property
    def page(self) -> str:
        """The manual as Markdown."""
        return self.manual.replace("```rust bad", "Wrong:\n\n```rust").replace("```rust good", "Right:\n\n```rust")

    def example(self, kind: str) -> str:
        """The `bad` or the `good` example."""
        return self._fenced(f"rust {kind}")

    @property
    def manifest(self) -> str:
        """What its examples need in a Cargo.toml."""
        return self._fenced("toml")

    def _fenced(self, tag: str) -> str:
        _, _, after_opening = self.manual.partition(f"```{tag}\n")
        code, _, _ = after_opening.partition("```")
        return code


def rule(
    name: str, *, is_symptom: bool = False, needs: SourceDetail = SourceDetail.WHOLE_BODY
) -> Callable[[SourceCheck], Rule[SourceCheck]]:
    """Makes a rule about the source of a function. It takes effect once it is listed in `rules/__init__.py`."""
    return lambda check: Rule(name, check, is_symptom, needs)

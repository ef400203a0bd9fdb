"""Which `cfg` options are set in a crate, as far as that is known."""

from dataclasses import dataclass

from oxide_analyzers.syntax import conditions
from oxide_analyzers.syntax.conditions import ALWAYS, Condition, Option

# The compiler sets these, or leaves them unset, by the target and the kind of build.
_BUILT_IN = frozenset(
    "clippy debug_assertions doc doctest fmt_debug miri overflow_checks panic proc_macro relocation_model rustfmt "
    "sanitize test ub_checks unix windows".split()
)


@dataclass(frozen=True, slots=True)
class Configuration:
    options: frozenset[Option] = frozenset()
    """Those that are known to be set. All features that are on are among them."""
    knows_compiler: bool = False
    """It has the compiler's own options, such as `unix` and `test`. Until then code for any target counts."""
    awaits_build_script: bool = False
    """The package has a build script that has not run, and that may set any option of its own."""

    def holds(self, condition: Condition) -> bool | None:
        """None where it is not known."""
        if condition is ALWAYS:
            return True
        return conditions.holds(condition, self._is_set)

    def _is_set(self, option: Option) -> bool | None:
        if option in self.options:
            return True
        if option.name == "feature":
            return False
        if option.name in _BUILT_IN or option.name.startswith("target_"):
            return False if self.knows_compiler else None
        return None if self.awaits_build_script else False

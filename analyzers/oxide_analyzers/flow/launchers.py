"""Choose the host functions to trace, from the names in their text.

A *launcher* is a function that names a kernel, or calls one that does. One that names a kernel is traced. Its callers
are traced too, so that it is seen with its real arguments, for as long as that is cheap. So the work grows with the
code that launches, and not with the host.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.launch_methods import method_names
from oxide_analyzers.model.names import Ambiguous, Resolver, Space
from oxide_analyzers.model.program import Crate, Item, Program
from oxide_analyzers.syntax import conditions, nodes, words
from oxide_analyzers.syntax.conditions import ALWAYS, Condition
from oxide_analyzers.syntax.words import UsedNames

# In bytes of source to trace: for the callers of one function, and for all callers together.
_BUDGET_FOR_ONE = 150_000
_BUDGET_FOR_ALL = 300_000

# None of these launches a kernel. The keywords among them may stand before `!(`.
_STANDARD_MACROS = frozenset(
    "if match return while "
    "assert assert_eq assert_ne cfg concat dbg debug_assert debug_assert_eq debug_assert_ne env eprint eprintln format "
    "matches panic print println stringify todo unimplemented unreachable vec write writeln".split()
)


@dataclass(slots=True)
class LauncherPlan:
    """It goes by the functions' keys, so it holds for as long as no host function changes."""

    launchers: list[str] = field(default_factory=list)
    """The functions to trace, callers first."""
    followed: set[str] = field(default_factory=set)
    """Those that are traced as part of their callers, and alone only if no caller turned out to reach them."""
    called: set[str] = field(default_factory=set)
    """Those that the program calls, whether or not the calls are followed."""
    cost: dict[str, int] = field(default_factory=dict)
    """For each launcher, the bytes of source that tracing it takes."""
    kernels_of: dict[str, set[str]] = field(default_factory=dict)
    """For each launcher, the keys of the kernels that it may launch."""
    words: frozenset[str] = frozenset()
    """The names of the kernels, launch methods, functions and macros that may lead to a launch."""


def host_fingerprint(program: Program, kernels: Sequence[Kernel], device_code: set[str]) -> object:
    """It changes with all that the two functions below depend on, and not with the body of a kernel."""
    texts = [item.text for crate in program.crates for item in crate.functions if item.key not in device_code]
    return program.digests, texts, [(kernel.key, kernel.typed) for kernel in kernels]


def plan_launchers(program: Program, kernels: Sequence[Kernel], device_code: set[str]) -> LauncherPlan:
    """`device_code` has the keys of the functions that kernels run."""
    return _LauncherPlanner(program, _HostIndex(program, kernels, device_code)).plan()


def launch_conditions(program: Program, kernels: Sequence[Kernel]) -> dict[str, set[tuple[str, Condition]]]:
    """By each kernel's key, the code that seems to launch it: the root of its crate, and its `cfg` condition."""
    index = _HostIndex(program, kernels, device_code={kernel.key for kernel in kernels})
    by_kernel: dict[str, set[tuple[str, Condition]]] = {}
    for function, kernel_keys in index.functions_naming_kernels():
        crate_root = function.scope.crate.spec.root
        conditions_of_words = words.conditional_words(function.text)
        for key in kernel_keys:
            kernel_name = program.items[key].name.encode()
            for inner_condition in conditions_of_words.get(kernel_name, [ALWAYS]):
                condition = conditions.both(function.condition, inner_condition)
                by_kernel.setdefault(key, set()).add((crate_root, condition))
    return by_kernel


class _HostIndex:
    """Finds the host functions and macros that name kernels."""

    def __init__(self, program: Program, kernels: Sequence[Kernel], device_code: set[str]) -> None:
        self._program = program
        self._device_code = device_code
        self._visible_crates = {crate: set(program.with_dependencies(crate)) for crate in program.crates}
        self._kernels_by_word = _kernels_by_word(program, kernels)
        self._kernel_keys_by_macro: dict[str, set[str]] = {}
        self._find_wrapper_macros()

    @property
    def launch_words(self) -> set[str]:
        return {*self._kernels_by_word, *self._kernel_keys_by_macro}

    def can_see(self, user: Item, crate: Crate) -> bool:
        return crate in self._visible_crates[user.scope.crate]

    def functions_naming_kernels(self) -> Iterator[tuple[Item, set[str]]]:
        """Each with the keys of those kernels."""
        for function in self.functions_with_any(self.launch_words):
            if kernel_keys := self._kernels_named_by(function):
                yield function, kernel_keys

    def functions_with_any(self, wanted_words: Collection[str]) -> Iterator[Item]:
        """The host functions that have one of the words in their text."""
        wanted = {word.encode() for word in wanted_words}
        for crate in self._program.crates:
            files = [parsed for parsed in crate.files.values() if not wanted.isdisjoint(words.words_in_file(parsed))]
            if not files:
                continue
            paths = {parsed.source.path for parsed in files}
            for function in crate.functions:
                is_candidate = function.source.path in paths and function.key not in self._device_code
                if is_candidate and not wanted.isdisjoint(words.words_in(function.text)):
                    yield function

    def _find_wrapper_macros(self) -> None:
        """Those with a kernel's name in their own text, and those that call them, until no more turn up."""
        macros = [item for crate in self._program.crates for same_name in crate.macros.values() for item in same_name]
        has_grown = True
        while has_grown:
            has_grown = False
            for macro in macros:
                new_keys = self._kernels_named_by(macro) - self._kernel_keys_by_macro.get(macro.name, set())
                if new_keys:
                    self._kernel_keys_by_macro.setdefault(macro.name, set()).update(new_keys)
                    has_grown = True

    def _kernels_named_by(self, item: Item) -> set[str]:
        """The keys of the kernels that an item names in a way that may be a launch."""
        names = words.names_in(item.text)
        keys = set()
        for macro in names.macros & self._kernel_keys_by_macro.keys():
            keys |= self._kernel_keys_by_macro[macro]
        for word in (names.all | names.strings) & self._kernels_by_word.keys():
            for kernel in self._kernels_by_word[word]:
                if self._may_launch(item, names, word, kernel):
                    keys.add(kernel.key)
        return keys

    def _may_launch(self, item: Item, names: UsedNames, word: str, kernel: Kernel) -> bool:
        """Whether an item uses a word for a kernel in a way that may be a launch."""
        may_call_launch_macro = not names.macros <= _STANDARD_MACROS
        if kernel.is_launched_by_name:  # its PTX is loaded at run time, so its crate need not be a dependency
            return may_call_launch_macro or word in names.strings
        may_call_launch_method = kernel.typed and word in names.methods
        return (may_call_launch_macro or may_call_launch_method) and self.can_see(item, kernel.crate)


class _LauncherPlanner:
    """Goes up the call graph from the functions that name kernels, a level at a time, within a budget."""

    def __init__(self, program: Program, index: _HostIndex) -> None:
        self._program = program
        self._index = index
        self._resolver = Resolver(program, in_any_configuration=True)
        self._plan = LauncherPlan()
        self._budget = _BUDGET_FOR_ALL

    def plan(self) -> LauncherPlan:
        plan = self._plan
        for function, kernel_keys in self._index.functions_naming_kernels():
            self._add_launcher(function, kernel_keys)

        done: set[str] = set()
        while level := [self._program.items[key] for key in plan.cost if key not in done]:
            done.update(plan.cost)
            self._add_callers_of(level)

        plan.launchers = self._callers_first()
        followed_names = {self._program.items[key].name for key in plan.followed}
        plan.words = frozenset(self._index.launch_words | followed_names)
        return plan

    def _add_launcher(self, function: Item, kernel_keys: set[str]) -> None:
        self._plan.cost.setdefault(function.key, function.size)
        self._plan.kernels_of.setdefault(function.key, set()).update(kernel_keys)

    def _add_callers_of(self, callees: Sequence[Item]) -> None:
        names = {callee.name for callee in callees}
        users_by_name: dict[str, list[Item]] = {name: [] for name in names}
        for function in self._index.functions_with_any(names):
            for name in words.names_in(function.text).all & names:
                users_by_name[name].append(function)

        for callee in callees:
            callers = [user for user in users_by_name[callee.name] if self._may_call(user, callee)]
            if callers:
                self._plan.called.add(callee.key)
                self._follow_if_affordable(callee, callers)

    def _follow_if_affordable(self, callee: Item, callers: list[Item]) -> None:
        """The callee is then traced once for each caller, and the callers that are new are traced too."""
        plan = self._plan
        price = plan.cost[callee.key] * (len(callers) - 1)
        price += sum(caller.size for caller in callers if caller.key not in plan.cost)
        if price > min(self._budget, _BUDGET_FOR_ONE):
            return
        self._budget -= price
        plan.followed.add(callee.key)
        for caller in callers:
            self._add_launcher(caller, plan.kernels_of[callee.key])
            plan.cost[caller.key] += plan.cost[callee.key]

    def _may_call(self, caller: Item, callee: Item) -> bool:
        """The caller has the callee's name in its code. This asks whether it can mean this function by it."""
        if caller is callee or not self._index.can_see(caller, callee.scope.crate):
            return False
        if callee.is_switched_off and not caller.is_switched_off:
            return False
        names = words.names_in(caller.text)
        if callee.owner is not None:
            names_its_type = not names.all.isdisjoint({"Self", *_type_name(callee.owner)})
            return callee.name in names.methods or (callee.name in names.qualified and names_its_type)
        if callee.name in names.qualified or "use" in names.all:
            return True
        target = self._resolver.resolve(caller.scope, (callee.name,), Space.VALUE)
        return target is callee or (isinstance(target, Ambiguous) and callee in target.candidates)

    def _callers_first(self) -> list[str]:
        """A caller costs more than what it calls."""
        plan = self._plan
        outermost = [key for key in plan.cost if key not in plan.followed]
        called = [key for key in plan.cost if key in plan.followed]
        return outermost + sorted(called, key=lambda key: -plan.cost[key])


def _kernels_by_word(program: Program, kernels: Sequence[Kernel]) -> dict[str, list[Kernel]]:
    """By each name that a launch may use: those of their launch methods, and those that imports give them."""
    by_word: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        names = method_names(kernel.name) if kernel.typed else (kernel.name,)
        for name in names:
            by_word.setdefault(name, []).append(kernel)
    for crate in program.crates:
        for new_name, old_name in _renaming_imports(crate):
            if old_name in by_word:
                by_word[new_name] = [*by_word.get(new_name, ()), *by_word[old_name]]
    return by_word


def _renaming_imports(crate: Crate) -> Iterator[tuple[str, str]]:
    """The new and the old name of each `use old as new`."""
    for _, _, entry in crate.imports:
        if entry.path and entry.path[-1] != entry.name and entry.name.isidentifier():
            yield entry.name, entry.path[-1]


def _type_name(owner: Item) -> tuple[str, ...]:
    """The name of a trait, or of the type that an `impl` is for. Empty if that has none."""
    self_type = owner.node.child_by_field_name("type")
    return (owner.name,) if self_type is None else nodes.path_of(self_type)[-1:]

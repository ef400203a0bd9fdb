"""Choose the host functions to trace, from the names in their text.

A function that names a kernel is traced. Its callers are traced too, so that it is seen with its real
arguments, for as long as that is cheap. So the work grows with the code that launches, and not with the host.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from tree_sitter import Parser

from oxide_analyzers.flow import host
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Ambiguous, Resolver, Space
from oxide_analyzers.model.program import Crate, Item, Program
from oxide_analyzers.syntax import conditions, nodes
from oxide_analyzers.syntax.attributes import condition_within
from oxide_analyzers.syntax.conditions import ALWAYS, Condition
from oxide_analyzers.syntax.nodes import WORD
from oxide_analyzers.syntax.parse import RUST, Parsed, per_file

# In bytes of source to trace: for the callers of one function, and for all callers together.
_BUDGET_FOR_ONE = 150_000
_BUDGET_FOR_ALL = 300_000

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|\'(?:\\.|[^\'\\])\'|"(?:[^"\\]|\\.)*+"', re.DOTALL)
_CFG_ATTRIBUTE = re.compile(rb"#\s*\[\s*cfg\b")
_NAME = re.compile(r"(\.\s*|::\s*)?\b([^\W\d]\w*+)\s*+(!(?=\s*[(\[{])|\(|::\s*<)?")
# With the keywords that may stand before `!(`.
_STANDARD_MACROS = frozenset(
    "if match return while "
    "assert assert_eq assert_ne cfg concat dbg debug_assert debug_assert_eq debug_assert_ne env eprint eprintln format "
    "matches panic print println stringify todo unimplemented unreachable vec write writeln".split()
)


@dataclass(frozen=True, slots=True)
class _Names:
    """The names in an item's code, by how they are used."""

    all: frozenset[str]
    methods: frozenset[str]
    qualified: frozenset[str]
    """Those after `::`."""
    macros: frozenset[str]
    strings: frozenset[str]


@dataclass(slots=True)
class LauncherPlan:
    """It goes by the functions' keys, so it holds for as long as no host function changes."""

    roots: list[str] = field(default_factory=list)
    """The functions to trace, callers first."""
    followed: set[str] = field(default_factory=set)
    """The roots that are traced as part of their callers, and alone only if no caller turned out to reach them."""
    cost: dict[str, int] = field(default_factory=dict)
    """For each root, the bytes of source that tracing it takes."""
    kernels_of: dict[str, set[str]] = field(default_factory=dict)
    """For each root, the keys of the kernels that it may launch."""
    words: frozenset[str] = frozenset()
    """The names of the kernels, launch methods, functions and macros that may lead to a launch."""


def host_fingerprint(program: Program, kernels: Sequence[Kernel], device_code: set[str]) -> object:
    """It changes with all that the two functions below depend on, and not with the body of a kernel."""
    texts = [item.text for crate in program.crates for item in crate.functions if item.key not in device_code]
    return program.digests, texts, [(kernel.key, kernel.typed) for kernel in kernels]


def plan_launchers(program: Program, kernels: Sequence[Kernel], device_code: set[str]) -> LauncherPlan:
    return _Planner(program, kernels, device_code).plan()


def launch_conditions(program: Program, kernels: Sequence[Kernel]) -> dict[str, set[tuple[str, Condition]]]:
    """By each kernel's key, the places that seem to launch it: the root of their crate, and their `cfg` condition."""
    return _Planner(program, kernels, {kernel.key for kernel in kernels}).launch_conditions()


class _Planner:
    def __init__(self, program: Program, kernels: Sequence[Kernel], device_code: set[str]) -> None:
        self._program = program
        self._device_code = device_code
        self._resolver = Resolver(program, in_any_configuration=True)
        self._visible = {crate: set(program.with_dependencies(crate)) for crate in program.crates}
        self._kernels_by_word = _kernels_by_word(program, kernels)
        self._kernels_by_macro: dict[str, set[str]] = {}
        self._plan = LauncherPlan()

    def plan(self) -> LauncherPlan:
        plan = self._plan
        for function, launched in self._direct_launchers():
            self._add_root(function, launched)
        self._add_callers()
        plan.roots = self._callers_first()
        followed_names = (self._program.items[key].name for key in plan.followed)
        plan.words = frozenset({*self._kernels_by_word, *self._kernels_by_macro, *followed_names})
        return plan

    def launch_conditions(self) -> dict[str, set[tuple[str, Condition]]]:
        by_kernel: dict[str, set[tuple[str, Condition]]] = {}
        for function, launched in self._direct_launchers():
            inner_conditions = _conditions_of_words(function.text)
            for key in launched:
                name = self._program.items[key].name.encode()
                for inner in inner_conditions.get(name, [ALWAYS]):
                    condition = conditions.both(function.condition, inner)
                    by_kernel.setdefault(key, set()).add((function.scope.crate.spec.root, condition))
        return by_kernel

    def _direct_launchers(self) -> Iterator[tuple[Item, set[str]]]:
        """The functions that name kernels, each with the keys of those."""
        self._find_launching_macros()
        for function in self._functions_naming({*self._kernels_by_word, *self._kernels_by_macro}):
            if launched := self._kernels_named_by(function):
                yield function, launched

    def _add_root(self, function: Item, launched: set[str]) -> None:
        self._plan.cost.setdefault(function.key, _size(function))
        self._plan.kernels_of.setdefault(function.key, set()).update(launched)

    def _find_launching_macros(self) -> None:
        """Those with a kernel's name in their own text, and those that call them."""
        macros = [item for crate in self._program.crates for same in crate.macros.values() for item in same]
        has_grown = True
        while has_grown:
            has_grown = False
            for macro in macros:
                launched = self._kernels_named_by(macro) - self._kernels_by_macro.get(macro.name, set())
                if launched:
                    self._kernels_by_macro.setdefault(macro.name, set()).update(launched)
                    has_grown = True

    def _kernels_named_by(self, item: Item) -> set[str]:
        """The keys of the kernels that an item names in a way that may be a launch."""
        names = _names_in(item.text)
        launched = set()
        for macro in names.macros & self._kernels_by_macro.keys():
            launched |= self._kernels_by_macro[macro]
        may_call_launch_macro = not names.macros <= _STANDARD_MACROS
        for word in (names.all | names.strings) & self._kernels_by_word.keys():
            for kernel in self._kernels_by_word[word]:
                if kernel.is_launched_by_name:
                    is_launch = word in names.strings or may_call_launch_macro
                else:
                    is_launch = may_call_launch_macro or (kernel.typed and word in names.methods)
                    is_launch = is_launch and kernel.crate in self._visible[item.scope.crate]
                if is_launch:
                    launched.add(kernel.key)
        return launched

    def _functions_naming(self, words: set[str]) -> Iterator[Item]:
        """The host functions that have one of the words in their text."""
        encoded = {word.encode() for word in words}
        for crate in self._program.crates:
            files = crate.files.items()
            paths = {parsed.source.path for _, parsed in files if not encoded.isdisjoint(_words_in(parsed))}
            for function in crate.functions if paths else ():
                if function.source.path not in paths or function.key in self._device_code:
                    continue
                if not encoded.isdisjoint(_words_of_text(function.text)):
                    yield function

    def _add_callers(self) -> None:
        """Goes up the call graph, a level at a time."""
        plan = self._plan
        budget = _BUDGET_FOR_ALL
        level = [self._program.items[key] for key in plan.cost]
        while level:
            known = set(plan.cost)
            candidates = list(self._functions_naming({function.name for function in level}))
            callers_by_name = _by_names_in_code(candidates, {function.name for function in level})
            for callee in level:
                callers = [caller for caller in callers_by_name[callee.name] if self._may_call(caller, callee)]
                price = plan.cost[callee.key] * (len(callers) - 1)
                price += sum(_size(caller) for caller in callers if caller.key not in plan.cost)
                if callers and price <= min(budget, _BUDGET_FOR_ONE):
                    budget -= price
                    self._follow(callee, callers)
            level = [self._program.items[key] for key in plan.cost if key not in known]

    def _follow(self, callee: Item, callers: list[Item]) -> None:
        plan = self._plan
        plan.followed.add(callee.key)
        for caller in callers:
            self._add_root(caller, plan.kernels_of[callee.key])
            plan.cost[caller.key] += plan.cost[callee.key]

    def _may_call(self, caller: Item, callee: Item) -> bool:
        if caller is callee or callee.scope.crate not in self._visible[caller.scope.crate]:
            return False
        if callee.is_switched_off and not caller.is_switched_off:
            return False
        names = _names_in(caller.text)
        if callee.owner is not None:
            if callee.name in names.methods:
                return True
            return callee.name in names.qualified and not names.all.isdisjoint({"Self", *_type_name(callee.owner)})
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
        for word in host.method_names(kernel.name) if kernel.typed else (kernel.name,):
            by_word.setdefault(word, []).append(kernel)
    for crate in program.crates:
        for new_name, old_name in _renames(crate):
            if old_name in by_word:
                by_word[new_name] = [*by_word.get(new_name, ()), *by_word[old_name]]
    return by_word


def _renames(crate: Crate) -> Iterator[tuple[str, str]]:
    for _, _, entry in crate.imports:
        if entry.path and entry.path[-1] != entry.name and entry.name.isidentifier():
            yield entry.name, entry.path[-1]


def _by_names_in_code(functions: Sequence[Item], names: set[str]) -> dict[str, list[Item]]:
    by_name: dict[str, list[Item]] = {name: [] for name in names}
    for function in functions:
        for name in _names_in(function.text).all & names:
            by_name[name].append(function)
    return by_name


@lru_cache(maxsize=4096)
def _conditions_of_words(text: bytes) -> dict[bytes, list[Condition]]:
    """For the words that a function has only in statements with a `cfg` attribute, the conditions of those."""
    if not _CFG_ATTRIBUTE.search(text):
        return {}
    root = Parser(RUST).parse(text).root_node
    conditional: dict[bytes, list[Condition]] = {}
    rest = bytearray(text)
    for match in _CFG_ATTRIBUTE.finditer(text):
        attribute = root.named_descendant_for_byte_range(*match.span())
        statement = attribute
        while statement is not None and (statement.type == "attribute_item" or statement.is_extra):
            statement = statement.next_named_sibling
        if statement is None or statement is attribute:
            continue
        condition = condition_within(statement, root)
        for word in _words_of_text(statement.text or b""):
            conditional.setdefault(word, []).append(condition)
        rest[statement.start_byte : statement.end_byte] = b" " * len(statement.text or b"")
    unconditional = set(WORD.findall(bytes(rest)))
    return {word: gates for word, gates in conditional.items() if word not in unconditional}


def _type_name(owner: Item) -> tuple[str, ...]:
    written = owner.node.child_by_field_name("type")
    return (owner.name,) if written is None else nodes.path_of(written)[-1:]


def _size(function: Item) -> int:
    return function.node.end_byte - function.node.start_byte


@per_file
def _words_in(parsed: Parsed) -> frozenset[bytes]:
    """Going item by item, an edit costs only the item that it changed."""
    data = parsed.source.data
    words = set[bytes]()
    for declaration in parsed.declarations.items:
        words |= _words_of_text(data[declaration.start : declaration.node.end_byte])
    return frozenset(words)


@lru_cache(maxsize=16384)
def _words_of_text(text: bytes) -> frozenset[bytes]:
    return frozenset(WORD.findall(text))


@lru_cache(maxsize=4096)
def _names_in(text: bytes) -> _Names:
    whole = text.decode()
    strings = frozenset(match[1:-1] for match in _COMMENT_OR_STRING.findall(whole) if match.startswith('"'))
    code = _COMMENT_OR_STRING.sub(" ", whole)
    every, methods, qualified, macros = set(), set(), set(), set()
    for before, name, after in set(_NAME.findall(code)):
        every.add(name)
        if after == "!":
            macros.add(name)
        elif before.startswith(".") and after:
            methods.add(name)
        elif before.startswith("::"):
            qualified.add(name)
    return _Names(frozenset(every), frozenset(methods), frozenset(qualified), frozenset(macros), strings)

"""Split a launch into cases: one for each iteration of a short loop, and for each arm of a choice between values.

Together the cases are all the launches that the statement makes. Most have only constants left. The variables of a loop
that is too long to list become functions of the iteration's number, where they advance by a fixed step.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.substitution import TermSubstitution
from oxide_analyzers.flow.terms import FALSE, TRUE, LoopRecurrence, Op, OpaqueKind, Term
from oxide_analyzers.flow.trace import Launch
from oxide_analyzers.flow.values import Choice, Pointer, parts_of

MAX_CASES = 64
# A loop whose variables advance by a fixed step is listed only up to here, since one proof can cover all of it.
_MAX_LISTED_STEPS = 16


def cases_of(launch: Launch, by_arguments: bool = True) -> tuple[Launch, ...]:
    """Without `by_arguments`, a choice between two values of an argument is left as it is."""
    cases = [launch]
    for loop in launch.path.loops:
        room = MAX_CASES // max(1, len(cases))
        cases = [iteration for case in cases for iteration in _iterations(case, loop, room)]
    return tuple(_split_at_choices(cases, by_arguments))


def values_of(launch: Launch) -> list[Term]:
    """All the numbers that a launch gives the driver."""
    values = list(launch.config.values)
    for argument in launch.arguments or ():
        for part in parts_of(argument.value):
            if isinstance(part, Term):
                values.append(part)
            elif isinstance(part, Pointer) and part.length is not None:
                values.append(part.length)
    return values


def _under(launch: Launch, *conditions: Term) -> Launch:
    return replace(launch, path=replace(launch.path, conditions=(*launch.path.conditions, *conditions)))


# Loops


def _iterations(launch: Launch, loop: LoopRecurrence, room: int) -> Sequence[Launch]:
    used = _variables_in(loop, values_of(launch))
    if used:
        has_fixed_steps = all(_step_of(variable) is not None for variable in used)
        is_block_fixed = not _variables_in(loop, launch.config.block)
        limit = min(room, _MAX_LISTED_STEPS) if has_fixed_steps and is_block_fixed else room
        if (listed := _listed_iterations(launch, loop, limit)) is not None:
            return listed
    return [_any_iteration(launch, loop)]


def _variables_in(loop: LoopRecurrence, roots: Sequence[Term]) -> list[Term]:
    return [term for term in terms.subterms(*roots) if term.op is Op.CARRIED and term.loop is loop]


def _is_new_each_time(loop: LoopRecurrence, root: Term) -> bool:
    """Whether it has an unknown that arises in the loop's body, and so is another number in each iteration."""
    stack = [root]
    seen: set[Term] = set()
    while stack:
        term = stack.pop()
        is_inner_variable = term.op is Op.CARRIED and term.loop_depth > loop.depth
        if is_inner_variable or (term.op is Op.UNKNOWN and term.args[0] >= loop.first_unknown):
            return True
        seen.add(term)
        stack += [operand for operand in term.inputs if operand not in seen]
    return False


def _repeat_tests(loop: LoopRecurrence) -> list[Term]:
    """What has to hold in one iteration for there to be another, as far as it means the same in all."""
    return [test for test in terms.conjuncts(loop.continues) if not _is_new_each_time(loop, test)]


def _listed_iterations(launch: Launch, loop: LoopRecurrence, limit: int) -> list[Launch] | None:
    """None unless the loop is certain to end within the limit."""
    states = _states_of(launch, loop, limit + 1)  # the last one only fails the loop's test
    if states is None:
        return None
    iterations = []
    for values, is_reached in states:
        iteration = _with_values(_under(TermSubstitution(values).in_launch(launch), is_reached), values)
        if not iteration.path.is_impossible:
            iterations.append(iteration)
    return iterations if len(iterations) <= limit else None


def _states_of(launch: Launch, loop: LoopRecurrence, limit: int) -> list[tuple[dict[Term, Term], Term]] | None:
    """For each iteration, the values of the loop's variables and the condition for getting there."""
    repeats = _in_outer_iteration(launch, terms.both(*_repeat_tests(loop)))
    needed = _variables_in(loop, [repeats, *values_of(launch)])
    if any(variable not in loop.next or _is_new_each_time(loop, loop.next[variable]) for variable in needed):
        return None
    following = {variable: _in_outer_iteration(launch, loop.next[variable]) for variable in needed}
    values = {variable: _in_outer_iteration(launch, loop.initial[variable]) for variable in needed}
    is_reached = TRUE
    states = []
    for _ in range(limit):
        states.append((values, is_reached))
        substitution = TermSubstitution(values)
        is_reached = terms.both(is_reached, substitution.in_term(repeats))
        if is_reached is FALSE:
            return states
        values = {variable: substitution.in_term(value) for variable, value in following.items()}
    return None


def _step_of(variable: Term) -> Term | None:
    """What each iteration adds to a loop's variable, if that is always the same."""
    loop = variable.loop
    if variable not in loop.next or variable.is_boolean:
        return None
    step = loop.next[variable] - variable
    return None if step.loop_depth >= loop.depth or _is_new_each_time(loop, step) else step


def _any_iteration(launch: Launch, loop: LoopRecurrence) -> Launch:
    steps = {variable: step for variable in loop.initial if (step := _step_of(variable)) is not None}
    if not steps:
        return launch
    # If a test may fail and then hold again, as `i != 8` does, not every number that passes it is reached.
    tests = [test for test in _repeat_tests(loop) if _variables_in(loop, [test])]
    is_exact = all(_is_linear_inequality(test, steps) for test in tests)
    number = terms.opaque(OpaqueKind.ITERATION if is_exact else "iteration", terms.const(loop.first_unknown))

    def values_in(iteration: Term) -> dict[Term, Term]:
        return {
            variable: _in_outer_iteration(launch, loop.initial[variable] + step * iteration)
            for variable, step in steps.items()
        }

    conditions = [terms.negate(terms.less(number, terms.ZERO))]
    if is_exact:
        repeats = _in_outer_iteration(launch, terms.both(*tests))
        after_first = TermSubstitution(values_in(terms.ZERO)).in_term(repeats)
        after_previous = TermSubstitution(values_in(number - 1)).in_term(repeats)
        conditions.append(terms.either(terms.equal(number, terms.ZERO), terms.both(after_first, after_previous)))
    values = values_in(number)
    return _with_values(_under(TermSubstitution(values).in_launch(launch), *conditions), values)


def _is_linear_inequality(test: Term, steps: Mapping[Term, Term]) -> bool:
    comparison = test.inputs[0] if test.op is Op.NOT else test
    if comparison.op is not Op.LESS:
        return False
    loop = next(iter(steps)).loop
    left, right = comparison.inputs
    for factors, _ in terms.monomials(left - right):
        changing = [factor for factor in factors if _variables_in(loop, [factor])]
        if len(changing) > 1 or not set(changing) <= steps.keys():
            return False
    return True


def _with_values(launch: Launch, values: Mapping[Term, Term]) -> Launch:
    return replace(launch, path=replace(launch.path, loop_values={**launch.path.loop_values, **values}))


def _in_outer_iteration(launch: Launch, term: Term) -> Term:
    """An inner loop may start and end where the variables of the outer ones say."""
    return TermSubstitution(launch.path.loop_values).in_term(term)


# Choices


def _split_at_choices(cases: Sequence[Launch], by_arguments: bool) -> list[Launch]:
    """Breadth first, so that where room runs out, all cases have been split at their blocks."""
    finished: list[Launch] = []
    waiting = list(cases)
    while waiting:
        case = waiting.pop(0)
        condition = _first_choice_in(*case.config.values)
        if condition is None and by_arguments:
            condition = _first_choice_of_arguments(case)
        has_room = len(finished) + len(waiting) + 2 <= MAX_CASES and len(case.path.choices) < MAX_CASES
        if condition is None or not has_room:
            finished.append(case)
        else:
            waiting += _arms(case, condition)
    return finished


def _first_choice_of_arguments(launch: Launch) -> Term | None:
    if (condition := _first_choice_in(*values_of(launch))) is not None:
        return condition
    for argument in launch.arguments or ():
        for part in parts_of(argument.value):
            if isinstance(part, Choice):
                return _simplest_test(part.condition)
    return None


def _first_choice_in(*roots: Term) -> Term | None:
    """It does not look into what cannot be computed anyway."""
    stack = list(reversed(roots))
    seen: set[Term] = set()
    while stack:
        term = stack.pop()
        if term.op is Op.IF:
            return _simplest_test(term.inputs[0])
        seen.add(term)
        if term.op not in terms.UNINTERPRETED:
            stack += [operand for operand in term.inputs if operand not in seen]
    return None


def _simplest_test(condition: Term) -> Term:
    """One with no `!` or `&&`, so that all conditions which have it in them become simpler."""
    while condition.op in (Op.NOT, Op.ALL):
        condition = condition.inputs[0]
    return condition


def _arms(launch: Launch, test: Term) -> Iterator[Launch]:
    for result, condition in ((TRUE, test), (FALSE, terms.negate(test))):
        arm = _under(TermSubstitution({test: result}).in_launch(launch), condition)
        if not arm.path.is_impossible:
            yield replace(arm, path=replace(arm.path, choices=(*arm.path.choices, condition)))

"""Keep the part of a long condition that bears on a question. What is impossible under a part is so under the whole."""

from oxide_analyzers.prover.smt.expressions import AndExpr, Expr, ModuloExpr, NotExpr, Taint, atoms_of
from oxide_analyzers.prover.smt.logic import all_of, conjuncts


def without_unrelated_data(condition: Expr, question: Expr) -> Expr:
    """It drops the tests of loaded data that share no varying atom with the question. Hashes make those costly."""
    asked = {atom for atom in _compared_atoms(question) if atom.varying or Taint.DATA in atom.taints}
    kept = []
    for test in conjuncts(condition):
        if Taint.DATA not in test.taints or not asked.isdisjoint(_compared_atoms(test)):
            kept.append(test)
    return all_of(*kept)


def plain_tests_about(condition: Expr, question: Expr) -> Expr:
    """Only the single comparisons whose atoms are all in the question, such as the check of that very index."""
    asked = _compared_atoms(question)
    return all_of(*[test for test in conjuncts(condition) if _is_comparison(test) and _compared_atoms(test) <= asked])


def _is_comparison(test: Expr) -> bool:
    return not isinstance(test.operand if isinstance(test, NotExpr) else test, AndExpr)


def _compared_atoms(condition: Expr) -> set[Expr]:
    atoms: set[Expr] = set()
    seen = set()
    stack = [condition]
    while stack:
        expr = stack.pop()
        if expr in seen:
            continue
        seen.add(expr)
        if isinstance(expr, (AndExpr, NotExpr)):
            stack += expr.children
        else:
            atoms |= _unwrapped_atoms(expr.children[0])
    return atoms


def _unwrapped_atoms(value: Expr) -> set[Expr]:
    """An index and its offset in bytes wrap around at different sizes, but have the same atoms inside."""
    atoms = set()
    for atom in atoms_of(value):
        atoms |= _unwrapped_atoms(atom.dividend) if isinstance(atom, ModuloExpr) else {atom}
    return atoms

"""Random `cfg` conditions, and the ways to write them."""

from oxide_analyzers.syntax.conditions import AllOf, AnyOf, Not, Option

GAPS = ["", "", " ", "\r\n\t", " /* not( */ ", " // )\n"]


def condition(chance, options, depth=3):
    kind = chance.choice([Option, AllOf, AnyOf, Not]) if depth else Option
    if kind is Option:
        return chance.choice(options)
    if kind is Not:
        return Not(condition(chance, options, depth - 1))
    return kind(tuple(condition(chance, options, depth - 1) for _ in range(chance.randrange(4))))


def truth(tree, set_options):
    """What rustc makes of a condition."""
    if isinstance(tree, Option):
        return tree in set_options
    if isinstance(tree, Not):
        return not truth(tree.part, set_options)
    combine = all if isinstance(tree, AllOf) else any
    return combine(truth(part, set_options) for part in tree.parts)


def written(chance, tree):
    """With comments, white space, raw names and trailing commas."""
    return "".join(token + chance.choice(GAPS) for token in _tokens(chance, tree))


def _tokens(chance, tree):
    if isinstance(tree, Option):
        name = chance.choice(["", "r#"]) + tree.name
        return [name] if tree.value is None else [name, "=", f'"{tree.value}"']
    parts = [tree.part] if isinstance(tree, Not) else tree.parts
    tokens = [{Not: "not", AllOf: "all", AnyOf: "any"}[type(tree)], "("]
    for number, part in enumerate(parts, 1):
        tokens += _tokens(chance, part)
        if number < len(parts) or chance.random() < 0.3:
            tokens.append(",")
    return [*tokens, ")"]

"""`#[grid_constant] p: &T`: the host passes a `T` by value, and the kernel borrows it where it arrives."""

from tree_sitter import Node

from oxide_analyzers.syntax import nodes


def attribute_of(parameter: Node) -> Node | None:
    """The `#[grid_constant]` before a parameter. The kernel macro knows it by the last segment of its path."""
    sibling = parameter.prev_named_sibling
    while sibling is not None and (sibling.type == "attribute_item" or sibling.is_extra):
        if sibling.type == "attribute_item":
            attribute = nodes.parts(sibling)[0]
            path = nodes.parts(attribute)[0]
            if nodes.path_of(path)[-1:] == ("grid_constant",):
                return sibling
        sibling = sibling.prev_named_sibling
    return None


def passed_type(parameter: Node) -> Node | None:
    """The `T` of a grid constant, and None for any other parameter."""
    reference = parameter.child_by_field_name("type")
    if reference is None or reference.type != "reference_type" or attribute_of(parameter) is None:
        return None
    return reference.child_by_field_name("type")

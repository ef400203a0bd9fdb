"""Read parsed TOML whose shape nobody has checked. What has another shape counts as absent."""

from typing import Any

Table = dict[str, Any]


def table_in(parent: object, name: str) -> Table:
    child = _child(parent, name)
    return child if isinstance(child, dict) else {}


def tables_in(parent: object, name: str) -> list[Table]:
    """An array of tables, such as `[[bin]]`."""
    child = _child(parent, name)
    if not isinstance(child, list):
        return []
    return [entry for entry in child if isinstance(entry, dict)]


def strings(array: object) -> list[str]:
    if not isinstance(array, list):
        return []
    return [str(entry) for entry in array]


def _child(parent: object, name: str) -> object:
    return parent.get(name) if isinstance(parent, dict) else None

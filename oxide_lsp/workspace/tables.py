"""Read parsed TOML whose shape nobody has checked. What has another shape counts as absent."""

from typing import Any

Table = dict[str, Any]


def table_in(parent: object, name: str) -> Table:
    child = parent.get(name) if isinstance(parent, dict) else None
    return child if isinstance(child, dict) else {}


def tables_in(parent: object, name: str) -> list[Table]:
    """An array of tables."""
    child = parent.get(name) if isinstance(parent, dict) else None
    return [entry for entry in child if isinstance(entry, dict)] if isinstance(child, list) else []


def strings(array: object) -> list[str]:
    return [str(entry) for entry in array] if isinstance(array, list) else []

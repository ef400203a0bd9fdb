"""Write the files that are made from the code: rule pages, mistake examples and settings.

With `--check`, change nothing and fail if any of them is out of date.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import Field, fields, is_dataclass
from pathlib import Path
from typing import Any

from oxide_analyzers.rules import ALL_RULES, RULES
from oxide_lsp.workspace import runs, settings
from oxide_lsp.workspace.settings import Settings

ROOT = Path(__file__).parent.parent
_TYPES = {
    bool: "boolean",
    str: "string",
    float: "number",
    int: "integer",
    tuple: "array",
    list: "array",
    dict: "object",
}
_START, _END = "<!-- generated -->\n", "<!-- end generated -->\n"


def _settings(section: Any, prefix: str = "") -> Iterator[tuple[str, Any, Field[Any]]]:
    for entry in fields(section):
        value = getattr(section, entry.name)
        if is_dataclass(value):
            yield from _settings(value, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, value, entry


def _filled(path: str, lines: list[str]) -> str:
    text = (ROOT / path).read_text(encoding="utf-8")
    return text[: text.index(_START)] + _START + "".join(f"{line}\n" for line in lines) + text[text.index(_END) :]


def _schema(default: Any, entry: Field[Any]) -> dict[str, Any]:
    schema = {"type": _TYPES.get(type(default), "object"), "default": default}
    if isinstance(default, tuple):
        schema["items"] = {"type": "string"}
    if (pattern := entry.metadata["pattern"]) and not isinstance(default, int):
        is_choice = re.fullmatch(r"[a-z|-]+", pattern)
        text = {"type": "string", **({"enum": pattern.split("|")} if is_choice else {"pattern": f"^({pattern})$"})}
        schema |= text if isinstance(default, str) else {"additionalProperties": text}
    return schema


def _manifest() -> str:
    manifest = json.loads((ROOT / "vscode-extension/package.json").read_bytes())
    properties = manifest["contributes"]["configuration"]["properties"]
    client_settings = {name: schema for name, schema in properties.items() if name.startswith("oxide-lsp.server.")}
    for name, default, entry in _settings(Settings()):
        client_settings[f"oxide-lsp.{name}"] = {
            **_schema(default, entry),
            "markdownDescription": entry.metadata["description"],
        }
    manifest["contributes"]["configuration"]["properties"] = client_settings
    return json.dumps(manifest, indent=2) + "\n"


def _table(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _file_schemas() -> Iterator[tuple[str, dict[str, Any]]]:
    tables: dict[str, Any] = {"version": {"const": settings.FORMAT_VERSION}}
    for name, default, entry in _settings(Settings()):
        section, _, last = name.rpartition(".")
        home = tables.setdefault(section, _table({}))["properties"] if section else tables
        home[last] = {**_schema(default, entry), "description": entry.metadata["description"]}
    yield settings.FILE_NAME, _table(tables)
    kinds = {
        key: {"type": [_TYPES[kind] for kind in kinds], "description": text} for key, (kinds, text) in runs.KEYS.items()
    }
    each = {"type": "object", "additionalProperties": {**_table(kinds), "required": ["file", "kernel"]}}
    yield runs.FILE_NAME, _table({"version": {"enum": list(runs.FORMAT_VERSIONS)}, "runs": each})


def generated() -> Iterator[tuple[str, str]]:
    rules = [ALL_RULES[name] for name in sorted(ALL_RULES)]
    for rule in rules:
        yield f"docs/rules/{rule.name}.md", f"# {rule.name}\n\n{rule.page}\n"
    for rule in (rule for rule in RULES.values() if not rule.manifest):
        heading = "".join(f"//! {line}\n" for line in (f"A mistake: `{rule.name}`.", "", rule.summary))
        yield (
            f"examples/mistakes/{rule.name.replace('-', '_')}.rs",
            f"{heading}\n{rule.example('bad')}".replace(" \n", "\n"),
        )
    rows = [f"| [`{rule.name}`](rules/{rule.name}.md) | {rule.summary} |" for rule in rules]
    yield "docs/rules.md", _filled("docs/rules.md", ["| rule | what it reports |", "|---|---|", *rows])
    rows = [
        f"| `{name}` | `{json.dumps(default)}` | {e.metadata['description']} |"
        for name, default, e in _settings(Settings())
    ]
    yield (
        "docs/configuration.md",
        _filled("docs/configuration.md", ["| setting | default | meaning |", "|---|---|---|", *rows]),
    )
    yield "vscode-extension/package.json", _manifest()
    for name, schema in _file_schemas():
        yield f"vscode-extension/schemas/{name}.json", json.dumps(schema, indent=2) + "\n"


def main() -> None:
    stale = []
    for name, text in generated():
        path = ROOT / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            stale.append(name)
            if "--check" not in sys.argv:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
    if stale and "--check" in sys.argv:
        sys.exit(f"out of date: {', '.join(stale)}; run `python scripts/generate.py`")


if __name__ == "__main__":
    main()

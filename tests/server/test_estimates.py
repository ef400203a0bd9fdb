import re
from pathlib import Path

from lsprotocol import types

from tests.server.conftest import eventually

TILED = Path(__file__).with_name("tiled_transpose.rs").read_text()
SETTINGS = {"cost": {"enable": True}}


async def estimate(document):
    titles = (lens.command.title for lens in await document.lenses() if lens.command.command == "oxide.showCost")
    return next(titles, "")


async def current_estimate(document):
    async def fresh():
        title = await estimate(document)
        return title.startswith("≈") and title

    return await eventually(fresh)


async def hot_lines(document):
    heat = await document.client.protocol.send_request_async("oxide/heat", {"uri": document.uri})
    assert heat.version == document.version
    return {hot.line: hot.share for hot in heat.lines}


async def quick_fixes(document, where):
    params = types.CodeActionParams(document.id, where, types.CodeActionContext([]))
    return [action for action in await document.client.text_document_code_action_async(params) if action.edit]


async def test_from_a_bank_conflict_to_its_cure(start):
    editor = await start({"trusted": True, "settings": SETTINGS})
    document = editor.open(TILED)
    column = document.range("HELD[x * TILE + y]")
    (hint,) = await document.diagnostics("cost-bank-conflict")
    assert hint.severity == types.DiagnosticSeverity.Hint and hint.range.start.line == column.start.line
    assert re.fullmatch(r"32 wavefronts per request, where 1 would do: .* About \d+% .* Pad each row.*", hint.message)
    slow = await current_estimate(document)
    assert re.fullmatch(r"≈ \d+ µs, bank conflicts", slow)
    assert re.search(r"bank \d+  █{32}  32 words", await document.hover("HELD[x"))
    assert "Load from `input`: 4 sectors per request, the fewest possible" in await document.hover("input[")
    assert "on the H100 SXM, limited by bank conflicts" in await document.hover("transpose(n")
    heat = await hot_lines(document)
    assert max(heat, key=heat.get) == column.start.line
    report = await document.execute("oxide.showCost", kernel="transpose", quiet=True)
    assert report["limiter"] == "bank-conflicts" and hint.message in report["text"]

    (fix,) = await eventually(lambda: quick_fixes(document, column))
    assert [edit.new_text for edit in fix.edit.changes[document.uri]] == ["(TILE + 1)"] * 3

    # An edit elsewhere moves the results with their lines.
    document.replace("const TILE", "\nconst TILE")
    (hint,) = await document.diagnostics("cost-bank-conflict")
    assert hint.range.start.line == column.start.line + 1 and await current_estimate(document) == slow
    assert await hot_lines(document) == {line + 1: share for line, share in heat.items()}

    document.replace("// a column", "// oxide-lsp: allow(cost-bank-conflict): it runs once")
    assert await current_estimate(document) == slow and await document.pull() == []

    # While the text does not compile, nothing of the old one passes for current.
    document.replace("TILE * TILE", "TILE * (TILE +)")
    assert await estimate(document) == f"out of date: {slow}"
    assert await hot_lines(document) == {} and "wavefronts" not in await document.hover("HELD[x")
    document.replace("(TILE +)", "(TILE + 1)")
    document.replace("y * TILE", "y * (TILE + 1)")
    document.replace("x * TILE", "x * (TILE + 1)")
    before, after = re.match(r"≈ (\d+) µs → (\d+) µs", await current_estimate(document)).groups()
    assert f"≈ {before} µs" in slow and int(after) < int(before)

    editor.configure(cost={"gpu": "t4"})
    await eventually(lambda: hover_has(document, "T4 (from its data sheet"))
    assert "→" not in await current_estimate(document)
    editor.configure(cost={"gpu": "voodoo"})
    await eventually(lambda: hover_has(document, "no figures for a GPU called 'voodoo'"))
    assert await estimate(document) == "no estimate"


async def hover_has(document, words):
    return words in await document.hover("transpose(n")

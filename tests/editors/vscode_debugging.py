"""The emulator's debugger in the real VS Code, on a copy of examples/matmul.rs."""

import re

from playwright.sync_api import expect

from tests.editors.vscode import eventually

KERNEL_LINE = 19
SUM_LINE = 35
STORE_LINE = 41


def set_breakpoint(window, file, line, condition=None):
    script = """
        const place = new vscode.Location(vscode.Uri.file(args.file), new vscode.Position(args.line - 1, 0));
        vscode.debug.addBreakpoints([new vscode.SourceBreakpoint(place, true, args.condition ?? undefined)]);
    """
    window.evaluate(script, file=file, line=line, condition=condition)


def click_debug(window):
    """VS Code refuses a click on a lens that it is just replacing, as it is after an edit."""
    refusal = window.page.locator(".notification-toast", has_text="Actual command not found")

    def is_taken():
        window.execute("notifications.clearAll")
        window.lens("Debug").click()
        eventually(lambda: is_debugging(window) or refusal.count())
        return is_debugging(window)

    window.execute("revealLine", {"lineNumber": KERNEL_LINE, "at": "center"})
    eventually(is_taken)


def is_debugging(window):
    return window.evaluate("return !!vscode.debug.activeDebugSession")


def variable(window, name):
    has_name = window.page.locator(".name", has_text=re.compile(rf"^{name}\b"))
    return window.page.locator(".debug-variables .expression", has=has_name).first


def is_stopped_at(window, line):
    expect(window.page.locator(".debug-call-stack .stack-frame .line-number").first).to_have_text(
        re.compile(f"^{line}:")
    )


def toolbar(window, title):
    return window.page.locator(f'.debug-toolbar .action-label[aria-label^="{title}"]')


def answer(window, text):
    window.page.locator(".quick-input-box input").fill(text)
    window.page.locator(".quick-input-box input").press("Enter")


def stop_debugging(window):
    window.execute("workbench.action.debug.stop")
    eventually(lambda: not is_debugging(window))


def through_the_loop(window, file):
    """The left matrix counts from 0 to 99 again and again, and so does the right one."""
    set_breakpoint(window, file, SUM_LINE, "k == 2")
    click_debug(window)
    is_stopped_at(window, SUM_LINE)
    expect(variable(window, "total").locator(".value")).to_have_text("72")  # 0 * 0 + 1 * 72

    variable(window, "total").click(button="right")
    window.page.locator(".monaco-menu .action-item", has_text="Show Across Threads").click(delay=200)
    table = window.run_view
    expect(table.locator("h1")).to_contain_text("total in block (0, 0), from 72 to")
    expect(table.locator("td.here")).to_have_count(256)
    table.get_by_title("thread (3, 0):").click()
    expect(window.status("block (0,0,0), thread (3,0,0)")).to_be_visible()
    expect(variable(window, "total").locator(".value")).to_have_text("75")

    for line in (SUM_LINE - 1, SUM_LINE):
        toolbar(window, "Step Back").click()
        is_stopped_at(window, line)
    expect(variable(window, "k").locator(".value")).to_have_text("1")
    expect(table.locator("td.focus")).to_have_text("0")

    window.execute("workbench.debug.viewlet.action.removeAllBreakpoints")
    variable(window, "total").click(button="right")
    window.page.locator(".monaco-menu .action-item", has_text="Break on Value Change").click(delay=200)
    expect(window.page.locator(".debug-breakpoints", has_text="total")).to_be_visible()
    toolbar(window, "Continue").click()
    expect(variable(window, "total").locator(".value")).to_have_text("75")

    window.execute("workbench.debug.viewlet.action.removeAllBreakpoints")
    toolbar(window, "Stop on a Write").click()
    answer(window, "product[80]")
    expect(window.page.locator(".repl")).to_contain_text(re.compile(r"Watchpoint\s\d+:\sproduct\[80\]"))
    toolbar(window, "Continue").click()
    is_stopped_at(window, STORE_LINE)
    expect(window.status("block (0,0,0), thread (8,1,0)")).to_be_visible()
    stop_debugging(window)
    expect(table.locator(".notice")).to_have_text("Out of date: the session has ended")


def to_a_race(window, file):
    """Without the second barrier, a thread fills the next tile while another may still read this one."""
    window.show(file)
    window.replace(file, "            }\n            thread::sync_threads();\n        }", "            }\n        }")
    set_breakpoint(window, file, STORE_LINE - 1)
    click_debug(window)
    expect(window.page.locator(".exception-widget")).to_contain_text("data race on `LEFT[0]`")
    threads = window.page.locator(".debug-call-stack .thread")
    expect(threads).to_have_text([re.compile(r"writes at main\.rs:30"), re.compile(r"reads at main\.rs:35")])
    expect(variable(window, "step").locator(".value")).to_have_text("1")

    window.page.locator(".debug-call-stack .monaco-tl-twistie.collapsed").click()
    window.page.locator(".debug-call-stack .stack-frame", has_text=f"{SUM_LINE}:").click()
    expect(variable(window, "step").locator(".value")).to_have_text("0")
    expect(variable(window, "k").locator(".value")).to_have_text("0")
    expect(window.status("block (0,0,0), thread (15,0,0)")).to_be_visible()
    stop_debugging(window)
    window.execute("workbench.debug.viewlet.action.removeAllBreakpoints")
    window.execute("workbench.view.explorer")
    window.execute("workbench.action.closePanel")

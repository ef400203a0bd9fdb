"""`oxide-lsp explain`."""

import argparse
import difflib

from oxide_analyzers.rules import ALL_RULES
from oxide_lsp.cli.status import CLEAN
from oxide_lsp.errors import ToolError


def explain(options: argparse.Namespace) -> int:
    if options.rule is None:
        print("\n".join(f"{name:28}{ALL_RULES[name].summary}" for name in sorted(ALL_RULES)))
    elif options.rule in ALL_RULES:
        print(ALL_RULES[options.rule].page)
    else:
        near = difflib.get_close_matches(options.rule, ALL_RULES, 1)
        cure = f"did you mean `{near[0]}`?" if near else "`oxide-lsp explain` lists them"
        raise ToolError(f"`{options.rule}` is not a rule; {cure}")
    return CLEAN

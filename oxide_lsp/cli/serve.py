"""`oxide-lsp serve`."""

import argparse

from oxide_lsp.cli.status import CLEAN
from oxide_lsp.server import app


def serve(options: argparse.Namespace) -> int:
    app.serve()
    return CLEAN

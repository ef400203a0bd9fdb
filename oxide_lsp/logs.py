"""The log, which goes to standard error. An editor shows that of the server in its output."""

import logging
import os
import platform
import sys
from pathlib import Path

from oxide_lsp import __version__

LEVELS = ("error", "warning", "info", "debug")
DEFAULT_LEVEL = "warning"
VARIABLE = "OXIDE_LSP_LOG"

_OUR_PACKAGES = ("oxide_lsp", "oxide_analyzers")
_FORMAT = "%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"

log = logging.getLogger(__name__)


def start(level: str | None = None) -> None:
    """Without a level it is that of the environment. An editor can set that."""
    level = level or os.environ.get(VARIABLE, "").lower()
    if level not in LEVELS:
        level = DEFAULT_LEVEL
    # Libraries stay at errors: pygls would log the whole text of each document.
    logging.basicConfig(level=logging.ERROR, stream=sys.stderr, format=_FORMAT)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level.upper())


def note_versions() -> None:
    if log.isEnabledFor(logging.INFO):
        log.info("oxide-lsp %s, Python %s, %s", __version__, platform.python_version(), platform.platform())
        log.info("started as %s in %s", sys.argv, Path.cwd())

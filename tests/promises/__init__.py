"""Two promises to the users of a release: its names keep working, and the files that it stored still open.

Each release has a folder here, which `record.py` filled by running that release. Never edit one to make a test pass.
"""

from pathlib import Path

RELEASE = Path(__file__).parent / "44cc094"
TRUSTED_FOLDER = Path("/projects/my kérnels")
"""What the release was told to trust. It need not exist."""

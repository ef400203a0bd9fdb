"""What the real tools answered on kernels of ours, and stand-ins that answer the same where those tools are missing."""

from pathlib import Path

FOLDER = Path(__file__).parent

"""Snapshots, scheduling and staleness. Nothing here knows LSP or a terminal."""

"""Text in, findings out. Nothing here knows LSP, starts a process or opens a file."""

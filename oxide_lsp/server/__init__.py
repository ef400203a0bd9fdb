"""The language server: handlers that translate between LSP and the engine, and decide nothing."""

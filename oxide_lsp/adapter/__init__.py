"""The emulator's debugger as a debug adapter (DAP): `python -m oxide_lsp.adapter`, on standard input and output.

It only translates. The arguments of `launch` name a job that the server has saved, so it compiles nothing.
"""

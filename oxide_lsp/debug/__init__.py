"""Debugging a kernel or a whole program with cuda-gdb.

It makes the command that starts a session. It does not know whether a terminal or an editor will run it.
"""

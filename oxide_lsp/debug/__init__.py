"""Debugging a kernel or a whole program with cuda-gdb, or a kernel on the emulator.

It makes what starts a session. It does not know whether a terminal or an editor will run it.
"""

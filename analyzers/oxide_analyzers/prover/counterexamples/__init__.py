"""From a fault that the solver cannot rule out, to a launch in which the emulator shows it.

The symbolic model allows more than the kernel does, so a solution alone is never reported.
"""

"""What a kernel is launched with: its arguments, its default geometry, and the files that keep a launch.

Nothing here compiles or runs a kernel, knows which device will run it, or words a result.
"""

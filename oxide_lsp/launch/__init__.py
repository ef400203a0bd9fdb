"""What a kernel is launched with: its arguments, its default geometry, and the files that keep a launch.

`LaunchOptions` are what the user chose. `plan` parses them for a compiled kernel, `default_sizes` proposes the rest,
and the two together give a `PreparedLaunch`, which is plain data.

Nothing here compiles or runs a kernel, knows which device will run it, or words a result.
"""

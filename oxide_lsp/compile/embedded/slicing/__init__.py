"""Cut the code that some kernels reach out of their crates. Nothing here runs a program.

`mentions` reads the names in an item, `routes` resolves one, and `dependence` makes edges of them. `growth` follows
those from the kernels to a slice, and `view` writes the slice out as files for rustc.
"""

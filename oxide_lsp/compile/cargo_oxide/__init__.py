"""The user's own cuda-oxide, whose answer is the authority.

`installation` finds it, `build` runs it in our cache, `errors` places what it printed, and
`artifacts` reads what it wrote. It never downloads, builds the back end, or writes to the project.
"""

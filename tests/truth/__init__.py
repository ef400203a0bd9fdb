"""Hold what `prove` and `check` say against programs whose truth is known.

`labelled` scores a folder of cases that carry labels, and `generated` scores random programs, whose truth comes from
running them. Both ask the product only through its command line, so they can judge any version of it.
"""

"""What is installed on this machine, which of our features that allows, and the command that fills each gap.

It looks at programs and libraries, and never at a kernel. It installs nothing.
"""

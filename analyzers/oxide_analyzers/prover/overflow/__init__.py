"""Settle what an execution assumed about overflow, so that no proof rests on it unseen.

Each assumption is shown to hold, or else is withdrawn if the launch's constants can break it, or else becomes a
limit on the run-time sizes, which the verdict states.
"""

"""Work that can be stopped: other programs, warm Python processes, and threads.

Nothing here knows what the work computes.
"""

"""Child processes that can be killed. Nothing here knows what they compute."""

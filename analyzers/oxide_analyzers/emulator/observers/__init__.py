"""Observers of the emulator's events. Each is independent of the others, and the core knows none of them."""

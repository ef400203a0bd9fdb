"""Results as text, Markdown and JSON.

Facts come in as types, and are worded here, once. Nothing here computes a result, or knows who shows it.
"""

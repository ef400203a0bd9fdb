"""Results as text, Markdown and JSON.

Facts come in as types, and are worded here, once. Nothing here runs or analyses a kernel, or knows whether a
terminal or an editor shows the result.
"""

"""Run Cargo: to ask what a project means, and to build what the preview needs of it.

It works offline and in our cache. Only `cargo fetch`, when the user asks for it, downloads or writes to the project.
"""

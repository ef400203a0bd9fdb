"""Files, Cargo projects, configuration and trust. Nothing here runs a program."""

"""The settings that a command's options stand for. They go before those of any file."""

import argparse


def of_options(options: argparse.Namespace) -> dict[str, dict[str, object]]:
    """None stands for an option that was not given, or that this command lacks."""
    given = vars(options)
    compiler = given.get("compiler")
    compile_settings = {
        "features": options.features or None,
        "default_features": False if options.no_default_features else None,
        "compiler": None if compiler == "auto" else compiler,
    }
    run_settings = {name: given.get(name) for name in ("on", "device", "timeout")}
    prove_settings = {"timeout": given.get("prove_timeout"), "enable": False if given.get("no_prove") else None}
    return {"compile": compile_settings, "run": run_settings, "prove": prove_settings}

"""Runs inside cuda-gdb at a breakpoint. It writes each frame's variables, as their leaves, to the file $ANSWER."""

import contextlib
import json
import os
import re
from pathlib import Path

import gdb

MAX_ELEMENTS = 6
SLICE = re.compile(r"&(?:mut )?(?:\[.*\]|str)$|cuda_device::disjoint::DisjointSlice<")


def add_leaves(name, value, leaves, depth=0):
    try:
        if value.is_optimized_out:
            leaves[name] = "<optimized out>"
        elif depth < 8:
            _add_parts(name, value, leaves, depth + 1)
    except Exception as error:
        leaves[name] = f"<error: {error}>"


def _add_parts(name, value, leaves, depth):
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF):
        add_leaves(f"{name}.*", value.referenced_value(), leaves, depth)
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        for index in range(min(kind.range()[1] + 1, MAX_ELEMENTS)):
            add_leaves(f"{name}[{index}]", value[index], leaves, depth)
    elif kind.code == gdb.TYPE_CODE_STRUCT and SLICE.match(kind.name or ""):
        pointer, length = (value[field] for field in kind.fields()[:2])
        leaves[f"{name}.len()"] = str(int(length))
        for index in range(min(int(length), MAX_ELEMENTS)):
            add_leaves(f"{name}[{index}]", (pointer + index).dereference(), leaves, depth)
    elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        is_enum = any(field.artificial or not field.name for field in kind.fields())
        for field in kind.fields():  # of an enum, gdb lists the tag and the variant that it holds
            if field.name and not field.artificial and field.type.sizeof:
                if is_enum:
                    leaves[name] = field.name
                add_leaves(f"{name}.{re.sub('^__', '', field.name)}", value[field.name], leaves, depth)
    elif kind.code == gdb.TYPE_CODE_FLT:
        leaves[name] = float(value).hex()
    elif kind.code == gdb.TYPE_CODE_ENUM:
        leaves[name] = str(value).rpartition("::")[2]
    elif kind.sizeof:
        leaves[name] = str(value) if kind.sizeof > 8 else str(int(value))


def variables_of(frame):
    """Each with its line. Of those with one name, gdb's `print` means the first."""
    variables = []
    try:
        block = frame.block()
    except RuntimeError:
        block = None
    while block is not None:
        for symbol in block:
            if symbol.is_variable or symbol.is_argument:
                leaves = {}
                try:
                    add_leaves(symbol.name, symbol.value(frame), leaves)
                except Exception as error:
                    leaves[symbol.name] = f"<error: {error}>"
                variables.append({"name": symbol.name, "line": symbol.line, "leaves": leaves})
        block = None if block.function else block.superblock
    return variables


def frames():
    described = []
    frame = gdb.newest_frame()
    while frame is not None:
        place = frame.find_sal()
        if place.symtab is not None:
            file = Path(place.symtab.filename).name
            is_users = not re.search(r"^/rustc/|/compile/embedded/", place.symtab.filename)
            if is_users:
                described.append({"file": file, "line": place.line, "variables": variables_of(frame)})
        try:
            frame = frame.older()
        except gdb.error:
            break
    return described


focus = gdb.execute("cuda block thread", to_string=True).strip()
Path(os.environ["ANSWER"]).write_text(json.dumps({"focus": focus, "frames": frames()}))
for command in ("show version", "info line", "backtrace", "backtrace -full"):  # for the transcript
    with contextlib.suppress(gdb.error):
        gdb.execute(command)
gdb.execute("kill")

"""gdb's own colours and width, for the reports."""

import functools
import os
import re

import gdb

from ..report.stacks import Style, plain

COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"]
INTENSITIES = {"bold": 1, "dim": 2}


def _codes(kind: str) -> str:
    codes = []
    for part, base in (("foreground", 30), ("background", 40)):
        colour = str(gdb.parameter(f"style {kind} {part}"))
        if colour in COLOURS:
            codes.append(str(base + COLOURS.index(colour)))
        elif colour.isdigit():
            codes.append(f"{base + 8};5;{colour}")
        elif rgb := re.fullmatch(r"#(\w\w)(\w\w)(\w\w)", colour):
            codes.append(f"{base + 8};2;" + ";".join(str(int(c, 16)) for c in rgb.groups()))
    if intensity := INTENSITIES.get(str(gdb.parameter(f"style {kind} intensity"))):
        codes.append(str(intensity))
    return ";".join(codes)


def current(from_tty: bool) -> Style:
    """Plain unless gdb would style its own output here."""
    terminal = os.isatty(1) and os.environ.get("TERM", "dumb") != "dumb"
    if not (from_tty and terminal and gdb.parameter("style enabled")):
        return plain
    codes = functools.cache(_codes)
    return lambda kind, text: f"\033[{codes(kind)}m{text}\033[m" if codes(kind) else text


def width() -> int | None:
    columns = gdb.parameter("width")
    return columns if isinstance(columns, int) and columns > 0 else None

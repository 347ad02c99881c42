"""The output of `jitbt` and `info jitsrc stats`."""

import os
from collections import defaultdict
from typing import Any

from .escape import printable

METHODS = ("context", "cfi", "exidx", "signal", "analysis", "frame-pointer", "history", "scan")


def stats_text(stats: dict[str, int]) -> str:
    lines = [
        "Frames unwound, by method:",
        *(f"  {method:<14}{stats.get(method, 0):>10}" for method in METHODS[1:]),
        f"Tables: {stats['rows']} rows from {stats['modules']} modules, in {stats['table_bytes']}"
        f" bytes of memory; their sections have {stats['section_bytes']}.",
    ]
    return "".join(f"{line}\n" for line in lines)


def _frame_line(level: int, frame: dict[str, Any], pc_width: int) -> str:
    where = printable(frame["function"] or "??")
    if frame["file"]:
        where += f" at {printable(frame['file'])}" + (f":{frame['line']}" if frame["line"] else "")
    elif frame["module"]:
        where += f" in {printable(os.path.basename(frame['module']))}"
    method = "scan (guess)" if frame["method"] == "scan" else frame["method"]
    return f"#{level:<3} {frame['pc']:>{pc_width}}  {method:<13}  {where}"


def backtrace_text(result: dict[str, Any]) -> str:
    frames = result["frames"]
    rules: defaultdict[int, list[str]] = defaultdict(list)
    for rule in result.get("trace", ()):  # Each begins "#LEVEL 0xPC: ".
        head, _, text = rule.partition(": ")
        rules[int(head[1:].split()[0])].append(f"       {text}")
    width = max(len(frame["pc"]) for frame in frames)
    lines = [f"warning: {printable(warning)}" for warning in result.get("warnings", ())]
    for level, frame in enumerate(frames):
        lines += [_frame_line(level, frame, width), *rules[level]]
    guess = next((level for level, f in enumerate(frames) if f["method"] == "scan"), None)
    if guess is not None:
        lines.append(
            f"Frame #{guess} is a guess from the stack's contents, and the rest rely on it."
        )
    if result["stop"] != "outermost":
        lines.append(f"Stopped early: {result['stop']}.")
    if "saved" in result:
        lines.append(f"Saved a snapshot in {printable(result['saved'])}.")
    return "".join(f"{line}\n" for line in lines)

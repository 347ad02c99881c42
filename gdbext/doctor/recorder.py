"""Checks that rr records and replays here, and what it needs of the machine to do so."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from . import FAIL, OK, WARN, Finding, attempt, first_line

WITHOUT_COUNTERS = """\
In a virtual machine, turn on its virtual PMU. Without counters, use rr.soft
(https://github.com/sidkshatriya/rr.soft), or for a short run gdb's own `record full`."""
ZEN = """\
Run rr's scripts/zen_workaround.py as root, after each boot and each suspend:
https://github.com/rr-debugger/rr/wiki/Zen"""


def _round_trip(rr: str, *options: str) -> tuple[bool, str]:
    """Whether `rr` can record and replay a small program, and what it printed."""
    with TemporaryDirectory() as scratch:
        recorded, output = attempt(rr, "record", *options, "-o", f"{scratch}/trace", "true")
        if not recorded:
            return False, output
        replayed, more = attempt(rr, "replay", *options, "-a", f"{scratch}/trace")
        return replayed, f"{output}\n{more}".strip()


def _paranoid(root: Path, level: str) -> Finding:
    subject = "perf_event_paranoid"
    try:
        value = int((root / "proc/sys/kernel/perf_event_paranoid").read_text())
    except OSError:
        return Finding(level, subject, "this kernel has no perf events", WITHOUT_COUNTERS)
    if value <= 1:
        return Finding(OK, subject, str(value))
    if level != FAIL or os.geteuid() == 0:
        return Finding(OK, subject, f"{value}, which does not hinder this user's rr")
    remedy = "Run `sudo sysctl kernel.perf_event_paranoid=1`, and keep it in /etc/sysctl.d."
    return Finding(FAIL, subject, f"{value}, and rr may need 1 or less", remedy)


def _counters(root: Path, level: str) -> Finding:
    devices = (root / "sys/bus/event_source/devices").glob("*")
    if units := sorted(each.name for each in devices if re.match("cpu|armv|apple_", each.name)):
        return Finding(OK, "counters", ", ".join(units))
    return Finding(level, "counters", "no hardware performance counters", WITHOUT_COUNTERS)


def _zen(root: Path, counted: bool, output: str) -> Iterator[Finding]:
    """Only root can read the register, but rr tests for its effect each time that it starts."""
    cpu = (root / "proc/cpuinfo").read_text()
    family = re.search(r"^cpu family\s*: (\d+)", cpu, re.M)
    if "SpecLockMap" in output:
        yield Finding(FAIL, "Zen workaround", "SpecLockMap is on, so replays will diverge", ZEN)
    elif "AuthenticAMD" in cpu and family and int(family[1]) >= 0x17:
        detail = "rr does not ask for it" if counted else "not checked: rr uses no counters here"
        yield Finding(OK, "Zen workaround", detail)


def check(rr: str, root: Path = Path("/")) -> Iterator[Finding]:
    found, version = attempt(rr, "--version")
    works, output = _round_trip(rr) if found else (False, "")
    if not found:
        yield Finding(FAIL, "rr", first_line(version), "Install it: `sudo apt install rr`.")
    elif works:
        yield Finding(OK, "rr", f"{first_line(version)} records and replays")
    elif works := _round_trip(rr, "-W")[0]:
        yield Finding(OK, "rr", f"{first_line(version)} records and replays with -W, as rr.soft")
    else:
        cause = re.sub(r"^\[.*?\] *", "", first_line(output))
        yield Finding(FAIL, "rr", f"{first_line(version)} cannot record and replay", cause)
    level = WARN if works else FAIL
    counters = _counters(root, level)
    yield counters
    yield _paranoid(root, level)
    yield from _zen(root, works and counters.level == OK, output)

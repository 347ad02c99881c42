"""Keeps gdb from taking its breakpoints out at a stop, until the traps have been looked at.

That takes `set breakpoint always-inserted on` for as long as the target runs. Turning it off again
removes nothing, so gdb has them all inserted until its next stop.
"""

import re

import gdb

from .. import functions
from ..feeds import target
from . import abi

SETTING = "breakpoint always-inserted"
GDBS_OWN = re.compile(r"^-\d+ +\w+ events +keep y +0x(\w+)", re.MULTILINE)

_users_value: bool | None = None
_left_in: int | None = None  # functions.jumps(), when they were left in an rr replay.


def is_held() -> bool:
    return _users_value is not None


def hold() -> None:
    global _users_value
    if _users_value is None:
        _users_value = bool(gdb.parameter(SETTING))
        gdb.set_parameter(SETTING, True)


def release(stopped: bool) -> list[str]:
    """Gives the commands that put the user's setting back."""
    global _users_value, _left_in
    value, _users_value = _users_value, None
    if value is not False:
        return []
    commands = [f"set {SETTING} off"]
    if stopped and target.kind() == "rr":
        # A search needs the debug registers, and rr drops every breakpoint when it moves.
        _left_in = functions.jumps()
        commands += lifting_commands()
    return commands


def lifting_commands() -> list[str]:
    """With the setting off, these take the user's breakpoints out of the target."""
    users = (each.number for each in gdb.breakpoints() if each.visible and each.enabled)
    return [f"{verb} {number}" for number in users for verb in ("disable", "enable")]


def put_back_gdbs_own() -> None:
    size = len(abi.current().trap)
    for address in GDBS_OWN.findall(gdb.execute("maint info breakpoints", to_string=True)):
        target.ask(f"Z0,{address},{size}")


def renew() -> None:
    """Call it before a resume. rr aborts if gdb removes a breakpoint that it has dropped."""
    global _left_in
    left_in, _left_in = _left_in, None
    if left_in not in (None, functions.jumps()) and target.kind() == "rr":
        put_back_gdbs_own()

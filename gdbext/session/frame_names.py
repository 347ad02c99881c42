"""The JIT function that each of gdb's nameless frames is in."""

from typing import Any

import gdb
from gdb.FrameDecorator import FrameDecorator

from .. import UserError
from ..report.escape import printable
from . import functions, jit_frames

# A short `bt` must not unwind the whole of a runaway recursion.
FRAMES_LOOKED_AT = 200


def name_of(frame: gdb.Frame) -> str | None:
    if frame.type() != gdb.NORMAL_FRAME or frame.name() or gdb.solib_name(frame.pc()):
        return None
    newer = frame.newer()
    # A return address may be the first byte after the function that made the call.
    returns = newer is not None and newer.type() not in (gdb.SIGTRAMP_FRAME, gdb.DUMMY_FRAME)
    function = functions.at(frame.pc() - returns)
    return function.name if function else None


def any_on_stack() -> bool:
    try:
        frame: gdb.Frame | None = gdb.newest_frame()
        for _ in range(FRAMES_LOOKED_AT):
            if not frame or name_of(frame) or jit_frames.is_guess(frame):
                return bool(frame)
            frame = frame.older()
        return bool(functions.named("*"))
    except gdb.error:
        return False
    except (UserError, OSError) as error:
        gdb.write(f"warning: no names for JIT functions: {printable(str(error))}\n", gdb.STDERR)
        return False


class Named(FrameDecorator):
    def __init__(self, base: Any, name: str) -> None:
        super().__init__(base)
        self._name = name

    def function(self) -> str:
        return self._name


def decorate(decorator: Any) -> Any:
    """A name that another filter has given is left alone, but a guess is always marked as one."""
    frame, given = decorator.inferior_frame(), decorator.function()
    name = None if isinstance(given, str) else name_of(frame)
    if jit_frames.is_guess(frame):
        name = f"[guess] {given if isinstance(given, str) else name or frame.name() or '??'}"
    elif not (name or isinstance(given, str) or frame.name()):
        name = "??"  # Under a filter, gdb prints nothing in its place.
    return Named(decorator, printable(name)) if name else decorator

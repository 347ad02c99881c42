"""The JIT function that each of gdb's nameless frames is in."""

from typing import Any

import gdb
from gdb.FrameDecorator import FrameDecorator

from .. import UserError
from ..report.escape import printable
from . import functions, jit_frames
from .charset import for_host

# A short `bt` must not unwind the whole of a runaway recursion.
FRAMES_LOOKED_AT = 200


def name_of(frame: gdb.Frame) -> str | None:
    """The name to show in place of gdb's, if any. gdb's JIT symfiles do not follow a replay."""
    if frame.type() != gdb.NORMAL_FRAME or gdb.solib_name(frame.pc()):
        return None
    newer = frame.newer()
    # A return address may be the first byte after the function that made the call.
    returns = newer is not None and newer.type() not in (gdb.SIGTRAMP_FRAME, gdb.DUMMY_FRAME)
    name = functions.name_at(frame.pc() - returns, frame.name())
    return None if name == frame.name() else name or "??"


def show_selected() -> None:
    """As `frame`, which heeds no frame filter."""
    frame = gdb.selected_frame()
    if name := name_of(frame):
        gdb.write(f"#{frame.level():<2} {frame.pc():#018x} in {printable(name)} ()\n")
    else:
        gdb.execute("frame")


def any_on_stack() -> bool:
    try:
        frame: gdb.Frame | None = gdb.newest_frame()
        for _ in range(FRAMES_LOOKED_AT):
            if not frame or name_of(frame) or jit_frames.is_guess(frame):
                return bool(frame)
            frame = frame.older()
        return functions.any_announced()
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
        return for_host(self._name)


class Renamed(Named):
    """What gdb knows of this frame is about other code, which is not here at this moment."""

    def filename(self) -> None:
        return None

    def line(self) -> None:
        return None

    def frame_args(self) -> None:
        return None

    def frame_locals(self) -> None:
        return None


def decorate(decorator: Any) -> Any:
    """A name that another filter has given is left alone, but a guess is always marked as one."""
    frame, given = decorator.inferior_frame(), decorator.function()
    # With no name to give, gdb 13's own decorator gives the pc, and later ones give "???".
    theirs = given if isinstance(given, str) and given != FrameDecorator(frame).function() else None
    name = None if theirs else name_of(frame)
    kind = Renamed if name and frame.name() else Named
    if jit_frames.is_guess(frame):
        name = f"[guess] {theirs or name or frame.name() or '??'}"
    elif not (name or theirs or frame.name() or frame.type() != gdb.NORMAL_FRAME):
        name = "??"
    return kind(decorator, printable(name)) if name else decorator

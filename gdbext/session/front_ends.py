"""Tells the TUI and MI front ends that a command has moved the replay. gdb saw no stop."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gdb


def _place() -> tuple[object, ...] | None:
    try:
        frame = gdb.newest_frame()
        return gdb.selected_thread().ptid, frame.pc(), int(frame.read_register("sp"))
    except gdb.error:
        return None


@contextmanager
def following() -> Iterator[None]:
    """gdb notifies them when `frame` selects a frame other than the selected one."""
    before = _place()
    try:
        yield
    finally:
        if _place() not in (before, None):
            with suppress(gdb.error), gdb.with_parameter("suppress-cli-notifications", True):
                frame = gdb.selected_frame()
                if other := frame.newer() or frame.older():
                    other.select()
                    # Not to_string: after gdb 13, that would swallow MI's notification.
                    gdb.execute(f"frame {frame.level():#x}")

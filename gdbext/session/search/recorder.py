"""What a search needs of a recorder, and which one the inferior has."""

from contextlib import AbstractContextManager
from typing import Protocol

import gdb

from ... import UserError, _native
from ..feeds import target


class Recorder(Protocol):
    target: "_native.Target"
    trace: str | None
    """The directory of an rr recording, if it can be read."""

    def driving(self) -> AbstractContextManager[None]:
        """Keeps the user's session out of the way while the target is moved."""

    def show(self, thread: int) -> None:
        """Brings gdb's view of the target up to date, in a thread."""

    def event_number(self, event: int) -> int:
        """The number that the recorder's own commands give an event of the core's."""


def is_record_full() -> bool:
    recording = gdb.current_recording()
    return recording is not None and recording.method == "full"


def key() -> tuple[object, ...]:
    """Changes when the recording does. Raises UserError if there is none."""
    inferior = gdb.selected_inferior()
    if not inferior.pid or not gdb.selected_thread():
        raise UserError("There is no process; record one with `rr record`, then `rr replay` it.")
    if not gdb.selected_thread().is_stopped():
        raise UserError("The program is running; stop it with `interrupt` first.")
    if is_record_full():
        from . import record

        return inferior.connection_num, inferior.pid, record.key()
    if target.kind() != "rr":
        raise UserError(
            "There is no recording to go back in; use `rr record` and `rr replay`, "
            "or `record full` before the code is made."
        )
    return inferior.connection_num, inferior.pid


def connect(arch: str) -> Recorder:
    if is_record_full():
        from .record import Record

        return Record(arch)
    from .rr import Replay

    return Replay(arch)

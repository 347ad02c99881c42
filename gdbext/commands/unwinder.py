"""Puts the JIT unwinder among gdb's, so that `bt`, `up` and `finish` use it."""

from collections.abc import Callable

import gdb

Unwind = Callable[[gdb.PendingFrame], "gdb.UnwindInfo | None"]


class Unwinder:
    """`disable unwinder global jitsrc` turns it off."""

    name = "jitsrc"

    def __init__(self) -> None:
        self.enabled = True
        self._unwind: Unwind | None = None

    def _load(self) -> "Unwind | None":
        if not self._unwind:
            try:
                from ..session.jit_frames import unwind

                self._unwind = unwind
            except ImportError:  # The extension is not built. Each command says so when it is run.
                self.enabled = False
        return self._unwind

    def __call__(self, pending_frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        unwind = self._load()
        return unwind(pending_frame) if unwind else None

    def prepare(self, event: object = None) -> None:
        """Only a local process's maps can be read in mid-unwind. Others are read beforehand."""
        connection = gdb.selected_inferior().connection
        if not self.enabled or not connection or connection.type == "native" or not self._load():
            return
        from ..session import mappings, unwinder

        objfile = getattr(event, "new_objfile", None)
        if not objfile or (not objfile.owner and mappings.note_module(objfile.filename or "")):
            unwinder.invalidate()


def register() -> None:
    if any(isinstance(unwinder, Unwinder) for unwinder in gdb.frame_unwinders):
        return
    unwinder = Unwinder()
    # gdb asks in order, and register_unwinder puts a newcomer first: an engine's own always wins.
    gdb.frame_unwinders.append(unwinder)
    gdb.events.stop.connect(unwinder.prepare)
    gdb.events.new_objfile.connect(unwinder.prepare)
    unwinder.prepare()
    gdb.invalidate_cached_frames()

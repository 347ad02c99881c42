"""The hidden breakpoints that jitbreak is made of."""

from collections.abc import Callable

import gdb

from ... import UserError
from ...report.escape import printable


def warn(message: str) -> None:
    gdb.write(f"warning: jitbreak: {printable(message)}\n", gdb.STDERR)


class Probe(gdb.Breakpoint):
    """Calls `action` at an address, and stops if that returns true or fails."""

    def __init__(self, address: int, action: Callable[[], bool], hardware: bool = False) -> None:
        kind = gdb.BP_HARDWARE_BREAKPOINT if hardware else gdb.BP_BREAKPOINT
        super().__init__(f"*{address:#x}", kind, internal=True)
        self.silent = True
        self._action = action

    def stop(self) -> bool:
        try:
            return self._action()
        except (UserError, gdb.error, OSError) as error:
            warn(f"stopped here, since functions could be missed from now on: {error}")
            return True
        except KeyboardInterrupt:
            warn("interrupted.")
            return True

    def discard(self) -> None:
        """Takes it out of the target now. gdb must not lose one that it is in the midst of."""
        if self.is_valid():
            self.enabled = False
            _discarded.append(self)


_discarded: list[Probe] = []


def sweep(pc: int | None = None) -> None:
    """Deletes the discarded probes, but for those of the present stop, which is at `pc`."""
    here = None if pc is None else f"*{pc:#x}"
    probes, _discarded[:] = [probe for probe in _discarded if probe.is_valid()], []
    for probe in probes:
        if probe.location == here:
            _discarded.append(probe)
        else:
            probe.delete()

"""The hidden breakpoints that jitbreak is made of."""

from collections.abc import Callable

import gdb

from ... import UserError
from .notices import warn

SOFTWARE, HARDWARE, ACCESS = gdb.BP_BREAKPOINT, gdb.BP_HARDWARE_BREAKPOINT, gdb.BP_WATCHPOINT


class Probe(gdb.Breakpoint):
    """Calls `action` at an address, and stops if that returns true or fails."""

    def __init__(self, address: int, action: Callable[[], bool], kind: int = SOFTWARE) -> None:
        if kind == ACCESS:
            # Through a variable, since a cast is spelt differently in each language.
            pointer = gdb.selected_inferior().architecture().integer_type(8).pointer()
            gdb.set_convenience_variable("_jitbreak_byte", gdb.Value(address).cast(pointer))
            super().__init__("*$_jitbreak_byte", kind, gdb.WP_ACCESS, internal=True)
        else:
            super().__init__(f"*{address:#x}", kind, internal=True)
        self.silent = True
        self.place = address
        self._action = action

    def stop(self) -> bool:
        try:
            sweep(self)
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


def sweep(hit: Probe | None = None) -> None:
    """Deletes the discarded probes, but for those that gdb may be in the midst of with `hit`."""
    probes, _discarded[:] = [probe for probe in _discarded if probe.is_valid()], []
    for probe in probes:
        if hit and (probe.place == hit.place or hit.expression):
            _discarded.append(probe)
        else:
            probe.delete()

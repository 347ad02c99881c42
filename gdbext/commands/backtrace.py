"""Puts the names of JIT functions into `bt`."""

from collections.abc import Iterator

import gdb

TYPE_CHECKING = False  # Importing typing would double the time that sourcing takes.
if TYPE_CHECKING:
    from typing import Any


class NameFilter:
    """A frame filter. gdb prints a filtered stack differently, so it is on only where needed."""

    name = "jitsrc"
    priority = 100

    def __init__(self) -> None:
        self._allowed = True

    @property
    def enabled(self) -> bool:
        try:
            from ..session import frame_names
        except ImportError:  # The extension is unusable. Each command says so when it is run.
            return False
        return self._allowed and frame_names.any_on_stack()

    @enabled.setter
    def enabled(self, allowed: bool) -> None:
        self._allowed = allowed

    def filter(self, frames: "Iterator[Any]") -> "Iterator[Any]":
        from ..session import frame_names

        return map(frame_names.decorate, frames)


def register() -> None:
    gdb.frame_filters.setdefault(NameFilter.name, NameFilter())

"""The JIT functions in the stacks of a search, each named as at its own moment."""

from collections.abc import Callable

from . import functions


class PastNames:
    def __init__(self) -> None:
        self._names: dict[tuple[int, int], str | None] = {}  # By stack number and address.
        self._timeless: dict[int, str | None] = {}
        self._so_far: list[functions.Function] = []

    def note(self, number: int, addresses: list[int], show: Callable[[], None] | None) -> None:
        """`show` lets gdb look at the target, if that is at the stack's moment."""
        self._timeless, self._so_far = {}, []
        generated = list(filter(functions.is_generated, addresses))
        if show and generated:
            show()
            functions.invalidate()
            self._names |= {(number, at): functions.name_at(at) for at in generated}

    def name(self, number: int, address: int) -> str | None:
        """If the stack's moment was not seen, a name is given only where there was no other."""
        if (number, address) in self._names:
            return self._names[number, address]
        if address not in self._timeless:
            self._so_far = self._so_far or functions.so_far()
            had = {name for name, start, end in self._so_far if start <= address < end}
            self._timeless[address] = had.pop() if len(had) == 1 else None
        return self._timeless[address]

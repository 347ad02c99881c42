"""What the user has asked to stop at.

Each request is shown as one of gdb's own breakpoints, which stays pending for good. That gives it
a number, and `condition`, `ignore`, `commands`, `disable` and `delete` for nothing.
"""

import re
from collections.abc import Iterable

import gdb

from ... import UserError
from ..._native import FunctionTable
from ...patterns.regex import RUNAWAY, Regex
from ..functions import Function
from .notices import warn


class Request:
    def __init__(self, pattern: str, regex: bool, once: bool, condition: str) -> None:
        self.pattern, self.once, self.hits = pattern, once, 0
        self._text = "" if regex or pattern == "*" else pattern
        try:
            self.regex = Regex(pattern) if regex else None
        except ValueError as error:
            raise UserError(f"Bad regex: {error}; leave out -regex for plain text.") from None
        # gdb looks a pending location up again for each JIT symfile, and a probe is the cheapest.
        label = re.sub(r"[^\w.*]+", "_", pattern, flags=re.ASCII)
        gdb.execute(f"with breakpoint pending on -- break -probe jitbreak:{label}", to_string=True)
        self.number = int(gdb.parse_and_eval("$bpnum"))
        self.handle = next(b for b in gdb.breakpoints() if b.number == self.number)
        if condition:
            self.handle.condition = condition

    def matches(self, name: str) -> bool:
        if not self.regex:
            return self._text in name
        found = self.regex.search(name)
        if found is None and self.handle.enabled:
            self.handle.enabled = False
            raise UserError(f"The regex {self.pattern} {RUNAWAY}; simplify its repeats.")
        return bool(found)

    def search(self, table: FunctionTable, past: bool = False) -> Iterable[Function]:
        return (Function(*f) for f in table.search(self._text, past) if self.matches(f[0]))

    def stops(self) -> bool:
        """At the entry to one of its functions: whether the user wants to stop this time."""
        handle = self.handle
        if handle.thread not in (None, gdb.selected_thread().global_num):
            return False
        try:
            if handle.condition and not gdb.parse_and_eval(handle.condition):
                return False
        except gdb.error as error:
            warn(f"the condition of breakpoint {self.number} failed: {error}")
        self.hits += 1
        if handle.ignore_count:
            handle.ignore_count -= 1
            return False
        return True


_requests: list[Request] = []


def add(request: Request) -> None:
    _requests.append(request)


def existing() -> list[Request]:
    _requests[:] = [request for request in _requests if request.handle.is_valid()]
    return list(_requests)


def enabled() -> list[Request]:
    return [request for request in existing() if request.handle.enabled]

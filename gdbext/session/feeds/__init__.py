"""Finds what a target announces about its JIT functions, and feeds it to the table."""

import re
from collections.abc import Collection
from typing import NamedTuple, Protocol

from ..._native import FunctionTable

FILE_NAME = re.compile(r"perf-\d+\.map|jit-[\w-]+\.dump")


class Feed(NamedTuple):
    """A perf map or jitdump."""

    number: int  # In the table.
    path: str  # As the target spells it.


class Stream(NamedTuple):
    """A FILE of the target's."""

    address: int
    delays: bool  # Whether it can hold a whole entry back.
    pending: int  # Where the bytes that it holds back are,
    size: int  # and how many.
    end: int  # Of its buffer.


class Outlet(NamedTuple):
    """A descriptor of the target's that is open on a feed."""

    number: int  # Of the feed.
    size: int  # How much the target has given it, even if stdio still holds some.
    stream: Stream | None


class Source(Protocol):
    """Fills a table from a process's perf maps and jitdumps."""

    table: FunctionTable  # It is replaced when all that it held has ceased to be true.
    outlets: dict[int, Outlet]  # By descriptor.

    def feeds(self) -> list[Feed]: ...
    def is_feed(self, descriptor: int) -> bool:
        """Whether the target's descriptor is open on a feed, which may be a new one."""

    def update(self, search: bool = True) -> None:
        """Brings the table to the present. Without `search`, it need look for no new feeds."""

    def close(self) -> None: ...


def is_feed(path: str, pids: Collection[int] = ()) -> bool:
    """Whether a file's name says that it describes a process, and one of `pids` if given."""
    name = path.rpartition("/")[2]
    if not FILE_NAME.fullmatch(name):
        return False
    return not pids or any(int(number) in pids for number in re.findall(r"\d+", name))

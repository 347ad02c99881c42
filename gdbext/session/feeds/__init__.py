"""Finds what a target announces about its JIT functions, and feeds it to the table."""

import re
from collections.abc import Collection
from typing import NamedTuple

FILE_NAME = re.compile(r"perf-\d+\.map|jit-[\w-]+\.dump")


class Feed(NamedTuple):
    """A perf map or jitdump."""

    number: int  # In the table.
    path: str  # As the target spells it.


def is_feed(path: str, pids: Collection[int]) -> bool:
    """Whether a file's name says that it describes one of these processes."""
    name = path.rpartition("/")[2]
    return bool(FILE_NAME.fullmatch(name)) and any(int(n) in pids for n in re.findall(r"\d+", name))

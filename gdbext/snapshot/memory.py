"""The memory that a snapshot holds."""

import bisect
from collections.abc import Iterable

ADDRESS_SIZE = 8  # Each *.data file starts with its address, little-endian.


class Memory:
    """Pieces in any order, which may touch or overlap."""

    def __init__(self, pieces: Iterable[tuple[int, bytes | memoryview]]) -> None:
        self._starts: list[int] = []
        self._pieces: list[memoryview] = []
        end = 0
        for start, contents in sorted(pieces, key=lambda piece: piece[0]):
            if rest := memoryview(contents)[max(0, end - start) :]:
                self._starts.append(max(start, end))
                self._pieces.append(rest)
                end = start + len(contents)

    def _parts(self, address: int, size: int) -> list[memoryview]:
        """As much from `address` on as is held without a gap."""
        parts = []
        i = bisect.bisect_right(self._starts, address) - 1
        while size and 0 <= i < len(self._starts) and self._starts[i] <= address:
            part = self._pieces[i][address - self._starts[i] :][:size]
            parts.append(part)
            address, size, i = address + len(part), size - len(part), i + 1
        return parts

    def read(self, address: int, size: int) -> bytes | None:
        parts = self._parts(address, size)
        return b"".join(parts) if sum(map(len, parts)) == size else None

    def runs(self) -> list[tuple[int, bytes]]:
        """Everything, as pieces that do not touch."""
        runs: list[tuple[int, bytes]] = []
        for start in self._starts:
            if not runs or start >= runs[-1][0] + len(runs[-1][1]):
                runs.append((start, b"".join(self._parts(start, 1 << 62))))
        return runs

"""Divides a range of code into instructions, past any data that lies among them."""

import heapq
import re
import sys
from collections.abc import Iterator

import gdb

from .address import Instruction

BATCH = 256  # Bytes. Each piece of data makes the rest of a batch useless.
GLANCE = 32
# x86 only: instructions of one width cannot get out of step.
JUMP = re.compile(r"(?:\S+ )?(?:j\w+|call\w*|loop\w*) (0x[0-9a-f]+)\b")
LEAVES = re.compile(r"(?:\S+ )?(?:jmp\w*|ret\w*|ud2|int3|hlt)\b")


def _decode(start: int, end: int) -> Iterator[Instruction]:
    """Those that start in the range, up to one that runs into unmapped memory."""
    architecture = gdb.selected_inferior().architecture()
    while start < end:
        try:
            batch = architecture.disassemble(start, min(start + BATCH, end) - 1)
        except gdb.MemoryError:
            try:
                batch = architecture.disassemble(start)
            except gdb.MemoryError:
                return
        for each in batch:
            size = int(each["length"])
            yield Instruction(start, size, sys.intern(" ".join(str(each["asm"]).split())))
            start += size


def _flaws(start: int, end: int) -> int:
    """How badly the first few bytes from `start` read as code."""
    return sum(
        "(bad)" in each.text or each.address + each.size > end
        for each in _decode(start, min(end, start + GLANCE))
    )


def _is_data(line: Instruction, first: int, target: int, end: int) -> bool:
    """Whether to split a line that `target` lies in, where nothing since `first` is known to be
    code. The jump to it may be the very fault that the user is looking for."""
    if target >= line.address + line.size:
        return False
    return target == end or _flaws(target, end) <= _flaws(first, end) + _flaws(line.address, end)


def instructions(start: int, code: bytes) -> list[Instruction]:
    """What follows a jump or a return may be data. It is not allowed to swallow the target of a
    jump, or to run past the end, as the last real instruction may."""
    end = start + len(code)
    found: list[Instruction] = []
    targets = [end]
    unreached: int | None = None  # Where the stretch began that nothing is seen to run.
    at = start
    while at < end:
        for each in _decode(at, end):
            while targets[0] <= at:
                if heapq.heappop(targets) == at:
                    unreached = None
            if unreached and _is_data(each, unreached, targets[0], end):
                break
            found.append(each)
            at += each.size
            if (jump := JUMP.match(each.text)) and at <= int(jump[1], 16) < end:
                heapq.heappush(targets, int(jump[1], 16))
            if LEAVES.match(each.text):
                unreached = unreached or at
        if at < end:
            found.append(Instruction(at, 1, f".byte {code[at - start]:#x}"))
            at += 1
    return found

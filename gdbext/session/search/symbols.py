"""Turns the core's stacks of return addresses into frames with names, lines and inlined calls."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import gdb

from ... import _native
from ...report.stacks import Frame, Stack
from .. import functions, unwinder
from ..charset import for_files
from ..feeds import target
from ..past_names import PastNames

MAX_FRAMES = 2048


def _without_parameters(name: str) -> str:
    """As gdb names a C++ frame."""
    end = name.rfind(")")
    if end < 0 or name[end + 1 :].strip(" &").replace("const", "").replace("volatile", "").strip():
        return name
    depth = 0
    for at in range(end, 0, -1):
        depth += (name[at] == ")") - (name[at] == "(")
        if not depth:
            return name[:at]
    return name


def _frame(pc: int, name: str | None, symtab: gdb.Symtab | None, line: int) -> Frame:
    frame: dict[str, Any] = {"pc": f"{pc:#x}", "function": name, "file": None, "line": None}
    if symtab and line:
        frame |= {"file": symtab.filename, "line": line, "fullname": symtab.fullname()}
    return frame


def _declaration(block: gdb.Block) -> gdb.Symbol | None:
    """A symbol from the head of a function. An inlined function's own has the place of its call."""
    if block.superblock and block.superblock.is_static:
        return block.function
    return next((symbol for symbol in block if symbol.is_argument and symbol.line), None)


@contextmanager
def _no_backtrace_limit() -> Iterator[None]:
    """gdb.with_parameter would put the limit back in decimal, whatever the user's radix."""
    limit = gdb.parameter("backtrace limit")
    gdb.set_parameter("backtrace limit", None)
    try:
        yield
    finally:
        gdb.set_parameter("backtrace limit", limit and f"{limit:#x}")


class Stacks:
    """gdb unwinds only where it may know more: a call not seen before, which may hide tail calls,
    and a stack that the core could not follow to its end."""

    def __init__(self) -> None:
        self._pcs: dict[int, list[int]] = {}
        self._stacks: dict[int, Stack] = {}
        self._tail_calls: dict[tuple[int, int], list[int]] = {}
        self._names: dict[int, str | None] = {}
        self._generated = PastNames()
        self._line_tables = functools.cache(_native.source_lines)
        self._frames_at = functools.cache(self._expand)

    def note(
        self, number: int, pcs: list[int], complete: bool, show: Callable[[], None] | None
    ) -> None:
        """`show` lets gdb look at the stack, if that can be done."""
        calls = list(pairwise(pcs))
        if show and (not complete or not calls or any(c not in self._tail_calls for c in calls)):
            show()
            pcs = pcs + self._learn(pcs, complete)
        full = pcs[:1]
        for call in pairwise(pcs):
            full += [*self._tail_calls.get(call, ()), call[1]]
        self._pcs[number] = full
        self._generated.note(number, [pc - bool(depth) for depth, pc in enumerate(full)], show)

    def _learn(self, pcs: list[int], complete: bool) -> list[int]:
        """Notes what gdb sees between the core's frames, and gives what it sees beyond them."""
        seen: list[int] = []
        between: list[int] = []
        frame: gdb.Frame | None = gdb.newest_frame()
        agreed = True
        with _no_backtrace_limit():
            while frame and len(seen) < MAX_FRAMES:
                kind = frame.type()
                # A store that has just been made is given the address that it was made at.
                pc = frame.pc() if seen else pcs[0]
                if kind != gdb.INLINE_FRAME:
                    self._names.setdefault(pc, frame.name())
                if kind == gdb.TAILCALL_FRAME:
                    between.append(pc)
                elif kind != gdb.INLINE_FRAME:
                    agreed &= len(seen) >= len(pcs) or pcs[len(seen)] == pc
                    if seen:
                        self._tail_calls[seen[-1], pc] = between
                    seen.append(pc)
                    between = []
                try:
                    frame = frame.older()
                except gdb.error:
                    break
        for call in pairwise(pcs):
            self._tail_calls.setdefault(call, [])
        return seen[len(pcs) :] if agreed and not complete else []

    def _expand(self, pc: int, innermost: bool) -> Stack:
        address = pc if innermost else pc - 1
        place = gdb.find_pc_line(address)
        symtab, line = place.symtab, place.line
        frames: Stack = []
        block = gdb.selected_inferior().progspace.block_for_pc(address)
        while block:
            if function := block.function:
                if symtab and not frames:
                    symtab, line = self._within(_declaration(block), address, symtab, line)
                frames.append(_frame(pc, _without_parameters(function.name), symtab, line))
                # For an inlined function, these are the place of the call.
                symtab, line = function.symtab, function.line
                if not block.superblock or block.superblock.is_static:
                    break
            block = block.superblock
        return frames or [_frame(pc, self._names.get(pc), symtab, line)]

    def _within(
        self, head: gdb.Symbol | None, address: int, symtab: gdb.Symtab, line: int
    ) -> tuple[gdb.Symtab, int]:
        """Corrects a line that lies outside its function (see source_line.h)."""
        if not head or (head.symtab.filename == symtab.filename and line >= head.line):
            return symtab, line
        if lines := self._line_tables(for_files(symtab.objfile.filename or "")):
            linked = unwinder.space().native.place(target.read, address)[1]
            file, found = _native.source_line(lines, linked)
            if os.path.basename(file) == os.path.basename(head.symtab.filename):
                return head.symtab, found
        return symtab, line

    def _named(self, number: int, pc: int, innermost: bool) -> Stack:
        """What gdb knows of generated code may be about another moment."""
        frames, address = self._frames_at(pc, innermost), pc - (not innermost)
        if not functions.is_generated(address):
            return frames
        gdbs = frames[-1]["function"]
        name = functions.reconcile(gdbs, self._generated.name(number, address))
        return frames if name == gdbs else [_frame(pc, name, None, 0)]

    def frames(self, number: int) -> Stack:
        """Innermost first. As in `bt`, it ends at main."""
        if number not in self._stacks:
            stack: Stack = []
            for depth, pc in enumerate(self._pcs[number]):
                stack += self._named(number, pc, not depth)
                if stack[-1]["function"] == "main":
                    break
            self._stacks[number] = stack
        return self._stacks[number]

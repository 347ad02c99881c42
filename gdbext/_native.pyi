"""The C core. One section to each file of native/python/."""

from collections.abc import Callable, Sequence
from typing import Protocol

# patterns.c

class Patterns:
    def add(self, base: str, hops: int, function: str, source: str, dest: str, origin: str) -> None:
        """Raises ValueError, with the cause, for a bad regex."""
    def matches(self, names: list[str | None]) -> list[str]:
        """The origins of the patterns that match a stack, innermost frame first, in order."""
    def abandoned(self) -> list[str]:
        """The origins of the patterns that have run into the limit on backtracking."""

# unwinder.c

class Unwinder:
    """One address space's maps and unwind tables.

    `read(address, size)` gives the target's bytes, or None. Registers go by gdb's names, the pc as
    "pc" (with bit 0 set for Thumb); one that is absent is unknown.
    """

    def __init__(self, arch: str) -> None:
        """`arch` is x86-64, x86, aarch64, arm, mips64 or mips64be."""
    def register_names(self) -> list[str]:
        """The general registers, in the order of their DWARF numbers."""
    def sync(self, maps: Sequence[tuple[int, int, int, bool, str | None]]) -> None:
        """Sets every map: (start, end, offset, executable, path). Modules that stay keep tables."""
    def add_symfile(self, start: int, end: int, path: str) -> None:
        """Maps a range that the file describes by absolute addresses, until the next sync."""
    def target_moved(self) -> None:
        """The target has run: what JITs have registered must be read again. sync implies it."""
    def map_at(self, address: int) -> tuple[int, int, int, bool, str | None] | None: ...
    def function(
        self, read: Callable[[int, int], bytes | None], address: int
    ) -> tuple[int, int, str] | None:
        """The unwind entry around an address: start, end, and module, symfile or registered."""
    def place(
        self, read: Callable[[int, int], bytes | None], address: int
    ) -> tuple[str | None, int, str | None, int]:
        """(module, ELF virtual address, demangled function, the function's start)."""
    def rules(self, read: Callable[[int, int], bytes | None], address: int) -> str:
        """The rules for an instruction, as "cfa=rsp+16 ra=[cfa-8]", or why there are none."""
    def read_code(
        self, read: Callable[[int, int], bytes | None], address: int, size: int
    ) -> bytes | None:
        """From the target, or else from the module's file. At most 4096 bytes."""
    def module_files(self) -> list[str]:
        """The files that have been opened as modules so far."""
    def symbol_addresses(self, read: Callable[[int, int], bytes | None], name: str) -> list[int]:
        """Where each module that defines the symbol has it."""
    def walk(
        self,
        read: Callable[[int, int], bytes | None],
        registers: dict[str, int],
        *,
        interrupted: bool = True,
        limit: int = ...,
        tables_only: bool = False,
        scan: bool = True,
        trace: list[str] | None = None,
        history: Search | None = None,
    ) -> tuple[list[tuple[dict[str, int], str, bool]], str]:
        """At most `limit` frames, each (registers, method, interrupted), and why the walk ended.

        The first is the frame given. The rules applied are appended to `trace`. With a `history`
        that has begun, callers that no rule gives come from it, and its target is left in the past.
        """
    def stats(self) -> dict[str, int]:
        """Frames found by each method, and modules, rows, table_bytes and section_bytes."""

# functions.c

MAX_FEEDS: int

class FunctionTable:
    """Each function is (name, start, end). Feeds have numbers; the lowest is believed first."""

    def write(self, feed: int, offset: int, data: bytes) -> None:
        """Takes the bytes at `offset` of a perf map or jitdump, less those it has had already."""
    def preview(
        self, feed: int, offset: int, data: bytes
    ) -> tuple[list[tuple[str, int, int]] | None, int]:
        """The functions that write() would begin or end, or None if it cannot tell; and how many
        bytes after these are known to announce nothing."""
    def turn(self, feed: int, size: int) -> None:
        """Shows the feed as it stood when `size` bytes of it had been written."""
    def scan_symfiles(
        self, feed: int, arch: str, read: Callable[[int, int], bytes | None], descriptors: list[int]
    ) -> None:
        """Makes the feed agree with the GDB JIT interface's lists."""
    def notice_symfile(
        self,
        feed: int,
        arch: str,
        read: Callable[[int, int], bytes | None],
        descriptor: int,
        undo: bool,
    ) -> None:
        """Applies, or undoes, the change that __jit_debug_register_code is announcing."""
    def any_announced(self) -> bool:
        """Whether any function has been announced by now, even one that has ended."""
    def forget(self, start: int, end: int) -> None:
        """Ends the functions in a range that has been unmapped."""
    def status(self, feed: int) -> tuple[int, int, int]:
        """The bytes taken, how many entries made no sense, and the number of the first."""
    def at(self, address: int) -> tuple[str, int, int] | None: ...
    def search(self, text: str, past: bool = False) -> list[tuple[str, int, int]]:
        """Those whose names contain `text`, by address. With `past`, also those that have ended."""
    def starting(self, address: int) -> list[tuple[str, int, int]]:
        """The function that starts there according to each feed."""
    def news(self) -> list[tuple[str, int, int]]:
        """Those that have begun or ended since the last call of this or skip_news."""
    def skip_news(self) -> None: ...

# opens.c

def trace_opens(directory: bytes, pid: int) -> list[tuple[int, int, int, int, int]]:
    """Each open for writing: (event, tid, fd, pc, the path's address). An exec has fd -1."""

# target.c

class Target:
    """A recording that a Search can drive."""

def rr_target(
    arch: str,
    socket: int,
    pid: int,
    local: bool,
    plain_commands: bool,
    registers: dict[str, tuple[int, int, int]],
) -> Target:
    """rr, on gdb's socket. Each register is (number, offset, size) in the remote protocol."""

# source_line.c

def source_lines(path: str) -> object | None:
    """The line tables of an ELF file, if it has any."""

def source_line(lines: object, address: int) -> tuple[str, int]:
    """The file and line of a linked address; line 0 if it has none."""

# record.c

FIRST_STEP_EVENT: int

def record_target(
    arch: str,
    thread: int,
    read: Callable[[int, int], bytes | None],
    log: tuple[int, int, int],
    registers: list[tuple[str, bytes]],
    maps: list[tuple[int, int, int, bool, bool, tuple[int, bytes]]],
    descriptors: list[tuple[int, tuple[int, bytes]]],
) -> Target | None:
    """The log of this gdb's `record full`, or None if it cannot be found in gdb's memory.

    `log` is its lowest number, its length, and gdb's present number or -1 at the end. A map is
    (start, end, offset, shared, is code, file), and a file is (an identity, its path).
    """

def record_numbers(target: Target) -> tuple[bytes, bool]:
    """gdb's number for each position, in 32 bits; and whether it is the next instruction's."""

def record_position(target: Target, position: int = ..., /) -> int:
    """Moves the target, and not gdb, if a position is given. Returns where it is."""

# search.c

class Host(Protocol):
    """native/host.h describes these. Any of them may raise KeyboardInterrupt."""

    def note_stack(self, number: int, thread: int, pcs: list[int], complete: bool) -> None: ...
    def stack_names(self, number: int) -> list[str | None]: ...
    def evaluate(
        self, thread: int, frame: int, origin: str, source: str, dest: str
    ) -> tuple[int, int] | None: ...
    def warn(self, text: str) -> None: ...
    def poll(self, event: int) -> None:
        """Called now and then while the target runs."""

Hop = tuple[str, int, int, int, int, int, int, int, str | None, str | None, bytes]
"""kind, address, source, first, last, thread, event, stack, syscall, by, moment"""

class Search:
    """Moments are opaque bytes. A failure to move raises OSError."""

    def __init__(self, target: Target, unwinder: Unwinder, host: Host, trace: str | None) -> None:
        """`trace` is the directory of an rr recording."""
    def begin(self, thread: int) -> bytes:
        """Takes the target over from gdb, and gives the present moment."""
    def prepare(
        self, patterns: Patterns, constants: list[tuple[int, int]], skip_protected: bool
    ) -> None:
        """Makes the present moment the one that questions are about, and cheap to return to."""
    def lend(self) -> int:
        """Lets gdb look at the target, and gives the thread that stopped last."""
    def go(self, moment: bytes) -> None:
        """Cannot be interrupted."""
    def is_at(self, moment: bytes) -> bool: ...
    def trace(self, address: int, size: int, deep: bool) -> tuple[str, str | None, list[Hop]]:
        """The outcome, reason and hops of an instruction; with size 0, of one plain byte."""
    def blame(
        self, start: int, sizes: bytes, exact: bool
    ) -> tuple[list[tuple[str, str | None, int | None, tuple[int, ...]]], bool]:
        """For consecutive instructions: the outcome, reason, emitter's stack, patches' stacks.
        Then whether every byte was audited, as `exact` demands."""
    def extent(self, address: int) -> tuple[int, int] | None:
        """The range that the copy which installed an address wrote, if it was a copy."""
    def drop_checkpoints(self, keep: list[bytes] | None) -> None:
        """Deletes all but those at `keep` and at the moment of the question; with None, all."""
    def forget(self) -> None:
        """Frees what has been remembered. Stacks are numbered from 0 again."""
    def echoed(self) -> bool:
        """Whether rr may have repeated some of the program's output since `begin`."""
    def remembered(self) -> int:
        """How many writes, spans and stacks are held."""

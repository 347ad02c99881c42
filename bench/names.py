"""Loading names, looking them up, and a run under jitbreak beside gdb's own pending `break`."""

import bisect
import random
import resource
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rig import named

from gdbext._native import FunctionTable

from . import Row, command_time, gdb_time

LINES = 1_000_000
FUNCTIONS = 10_000
FEW = 2_000
PATIENCE = 90  # Seconds.
PENDING = "break '{}'"
BARE_BREAKPOINTS = (
    "python first = int(gdb.parse_and_eval('(long) slots')); "
    f"[gdb.Breakpoint(f'*{{first + {named.SLOT_SIZE} * i}}', internal=True) for i in range({FEW})]"
)
LOOKUPS = 100_000
STRIDE = 0x100


def processor_time(action: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once() for _ in range(3))


def perf_map(lines: int) -> bytes:
    """As engines write them: rising addresses, with one function in ten put in an earlier place."""
    chance = random.Random(6)
    slots = (chance.randrange(i + 1) if i % 10 == 9 else i for i in range(lines))
    return b"".join(
        b"%x c0 JS:*function%d /src/module.js:%d:15\n" % ((1 << 44) + slot * STRIDE, i, i)
        for i, slot in enumerate(slots)
    )


def load(text: bytes) -> FunctionTable:
    table = FunctionTable()
    table.write(1, 0, text)
    return table


def load_in_python(text: bytes) -> Callable[[int], object]:
    entries = {}
    for line in text.decode().splitlines():
        start, size, name = line.split(" ", 2)
        entries[int(start, 16)] = int(size, 16), name
    starts = sorted(entries)
    return lambda address: entries[starts[bisect.bisect_right(starts, address) - 1]]


def look_up(at: Callable[[int], object], lines: int) -> float:
    chance = random.Random(7)
    addresses = [(1 << 44) + chance.randrange(lines * STRIDE) for _ in range(LOOKUPS)]
    return processor_time(lambda: [at(address) for address in addresses]) / LOOKUPS


def table_rows() -> Iterator[Row]:
    large, tenth = perf_map(LINES), perf_map(LINES // 10)
    work, ours = f"Load a perf map of {LINES:,} lines", processor_time(lambda: load(large))
    # Only the tenth fits in the cache. Quadratic growth would give 10.
    yield Row(work, ours, 10 * processor_time(lambda: load(tenth)), "10 x a tenth", within=2.5)
    yield Row(work, ours, processor_time(lambda: load_in_python(large)), "dict and sort", 2)
    work, ours = f"Look up one of {LINES:,}", look_up(load(large).at, LINES)
    # A thousand times the entries is twice the depth, and out of the cache.
    yield Row(work, ours, look_up(load(perf_map(1000)).at, 1000), "one of 1,000", within=10)
    yield Row(work, ours, look_up(load_in_python(large), LINES), "bisect")


def run_to_last(scratch: Path, feed: str, count: int, command: str) -> float:
    """gdb's processor time from main to a stop in the last of `count` functions, or to PATIENCE."""
    with named.session("live", scratch, f"{feed} rwx many:{count} call:{count - 1}") as gdb:
        gdb.run("set breakpoint pending on")
        start = gdb_time(gdb)
        # SIGXCPU ends it, and there is to be no core.
        resource.prlimit(gdb.process.pid, resource.RLIMIT_CORE, (0, 0))
        limit = int(start) + PATIENCE + 1, resource.RLIM_INFINITY
        resource.prlimit(gdb.process.pid, resource.RLIMIT_CPU, limit)
        gdb.run(command.format(f"f{count - 1}()"))
        try:
            gdb.run("continue", timeout=3600)
        except EOFError:
            if gdb.process.wait() != -signal.SIGXCPU or command.startswith("jitbreak"):
                raise
            return PATIENCE
        seconds = gdb_time(gdb) - start
        if command and named.where(gdb) != (count - 1, 1):
            raise RuntimeError(f"{command} did not stop in the last function")
    return seconds


def arm_at_once(scratch: Path, command: str) -> float:
    with named.session("live", scratch, f"write rwx many:{FEW} pause") as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        return command_time(gdb, command)


def run(scratch: Path) -> Iterator[Row]:
    yield from table_rows()
    gdbs = run_to_last(scratch, "gdb", FUNCTIONS, PENDING)
    against = "pending break" + ", cut off" * (gdbs == PATIENCE)
    for feed, title in ("write", "perf map"), ("jitdump", "jitdump"):
        work = f"jitbreak NAME, {FUNCTIONS:,} functions, {title}"
        ours = run_to_last(scratch, feed, FUNCTIONS, "jitbreak {}")
        tenth = run_to_last(scratch, feed, FUNCTIONS // 10, "jitbreak {}")
        yield Row(work, ours, 10 * tenth, "10 x a tenth", within=1.5)
        yield Row(work, ours, gdbs, against, at_least=2)

    # gdb's own loading of symfiles grows so fast that 10,000 would take minutes for each row.
    work = f"jitbreak NAME, {FEW:,} functions, JIT interface"
    ours = run_to_last(scratch, "gdb", FEW, "jitbreak {}")
    yield Row(work, ours, run_to_last(scratch, "gdb", FEW, PENDING), "pending break", at_least=2)
    floor = run_to_last(scratch, "gdb", FEW, "")
    yield Row(work, ours, floor, "no breakpoint at all")

    ours = run_to_last(scratch, "write", FEW, "jitbreak *")
    tenth = run_to_last(scratch, "write", FEW // 10, "jitbreak *")
    yield Row(f"jitbreak *, {FEW:,} functions armed, perf map", ours, 10 * tenth, "10 x a tenth")
    ours, floor = arm_at_once(scratch, "jitbreak *"), arm_at_once(scratch, BARE_BREAKPOINTS)
    yield Row(f"jitbreak *, {FEW:,} functions that exist", ours, floor, "bare breakpoints")

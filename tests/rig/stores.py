"""Who wrote each byte of LuaJIT's and PCRE2's code, from the log of tests/engines/stores.c."""

import linecache
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile

from .cache import cached, run
from .engines import DRIVERS

OUTSIDE = re.compile("lj_vm_|_start$")


@dataclass(frozen=True)
class Store:
    time: int
    address: int
    data: bytes
    pcs: tuple  # offsets in the executable, innermost first
    functions: tuple  # the same stack by name, with inlined functions
    source: str  # the text of the innermost line

    @property
    def span(self):
        return range(self.address, self.address + len(self.data))


def _logger():
    def make(directory):
        flags = "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC"
        run("gcc", *flags, DRIVERS / "stores.c", "-o", directory / "stores.so")

    return cached("stores", make, DRIVERS / "stores.c") / "stores.so"


def _symbolise(program, pcs):
    """{pc: [(function, text of the line), ...]}, innermost first."""
    output = run("addr2line", "-afi", "-e", program, input="\n".join(map(hex, pcs)))
    places, lines = defaultdict(list), iter(output.splitlines())
    for line in lines:
        if line.startswith("0x"):
            pc = int(line, 16)
            continue
        file, _, number = next(lines).split(" (discriminator")[0].rpartition(":")
        text = linecache.getline(file, int(number)) if number.isdigit() else ""
        places[pc].append((line.partition(".")[0], text))
    return places


def log(program, *arguments):
    """Runs a driver outside rr. Returns what it printed, and its stores in order."""
    output = run(program, *arguments, env={**os.environ, "LD_PRELOAD": _logger()}, timeout=120)
    rows = []
    for line in output.splitlines():
        if line.startswith("store "):
            _, address, data, *frames = line.split()
            pcs = tuple(int(pc, 16) for pc in frames if pc != "0")
            # A return address belongs to the line of the call before it.
            sites = [pc - (i > 0 or frames[0] == "0") for i, pc in enumerate(pcs)]
            rows.append((int(address, 16), bytes.fromhex(data), pcs, sites))
    places = _symbolise(program, {site for *_, sites in rows for site in sites})
    stores = []
    for time, (address, data, pcs, sites) in enumerate(rows):
        # gdb stops at main, and unwinders disagree above LuaJIT's hand-written interpreter.
        sites = list(takewhile(lambda s: not OUTSIDE.match(places[s][-1][0]), sites))
        names, lines = zip(*(place for site in sites for place in places[site]), strict=True)
        stores.append(Store(time, address, data, pcs[: len(sites)], names, lines[0]))
    return output, stores


def _sljit_records(stores):
    """The address range of each run of bytes that sljit queued for copying, in order.

    A fragment holds its used size at offset 8 and its records from 16: a length and that many
    bytes. A marker for a label or a jump is 0 and a type until 10.42, and one high byte after it.
    """
    memory = {at: byte for store in stores for at, byte in zip(store.span, store.data, strict=True)}
    pages = (store.address & ~0xFFF for store in stores if store.functions[0] == "ensure_buf")
    for page in dict.fromkeys(pages):
        used = int.from_bytes(bytes(memory[page + 8 + i] for i in range(8)), "little")
        at = page + 16
        while at < page + 16 + used:
            length = memory[at]
            if 0 < length < 252:
                yield range(at + 1, at + 1 + length)
            at += 2 if length == 0 else 1 + length * (length < 252)


def histories(stores):
    """{address: the stores that made its byte, oldest first}, followed through sljit's one copy."""
    history, records = defaultdict(list), _sljit_records(stores)
    record, copied = None, set()
    for store in stores:
        if "SLJIT_MEMCPY(code_ptr, buf_ptr, len)" not in store.source:
            for address in store.span:
                history[address].append(store)
            if record and len(copied) == len(record):
                record = None
            continue
        # A copy may store some bytes twice, so a record ends at the first store outside it.
        if not record or (len(copied) == len(record) and not copied.issuperset(store.span)):
            record, copied = next(records), set()
        copied.update(store.span)
        if len(copied) == len(record):
            for destination, source in zip(sorted(copied), record, strict=True):
                history[destination] = list(history[source])
    assert next(records, None) is None, "sljit queued bytes that no store copied"
    return history

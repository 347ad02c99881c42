"""Saves a stopped thread as a snapshot."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence

from .. import UserError
from .._native import Unwinder
from . import backtrace, reader
from .memory import ADDRESS_SIZE, Memory
from .registers import from_gdb, stack_pointer

Read = Callable[[int, int], bytes | None]
Maps = Sequence[tuple[int, int, int, bool, str | None]]

RED_ZONE = 128  # x86-64's. No other ABI here has one.
ABOVE_OUTERMOST = 1 << 16  # For another unwinder, which may get further.
_OWN_FILES = ("maps.txt", "regs.txt", "links.txt", "names.txt", "output.txt")


def _stacks(unwinder: Unwinder, read: Read, sps: list[int]) -> list[tuple[int, bytes]]:
    """The part in use of each stack that the frames are on."""
    spans: dict[tuple[int, int], list[int]] = {}
    for sp in sps:
        if found := unwinder.map_at(sp):
            spans.setdefault(found[:2], []).append(sp)
    pieces = []
    for (start, end), inside in spans.items():
        low, high = max(start, min(inside) - RED_ZONE), min(end, max(inside) + ABOVE_OUTERMOST)
        # Where the target lists no maps, the stack may end sooner than its map seems to.
        while low < high and (page := read(low, min(high - low, 4096 - low % 4096))):
            pieces.append((low, page))
            low += len(page)
    return pieces


def _module_names(maps: Maps) -> dict[str, str]:
    """A name for each path that is one word, and that no other file of the snapshot has."""
    names: dict[str, str] = {}
    taken = set(_OWN_FILES)
    for path in dict.fromkeys(path for *_, path in maps if path):
        name = stem = re.sub(r"\s", "_", path if path[0] == "[" else os.path.basename(path)) or "_"
        count = 1
        while name in taken or name.endswith((".data", ".gz")):
            count += 1
            name = f"{stem}.{count}"
        taken.add(name)
        names[path] = name
    return names


def _write_lines(directory: str, name: str, lines: list[str]) -> None:
    with open(os.path.join(directory, name), "wb") as file:
        file.writelines(os.fsencode(line) + b"\n" for line in lines)


def save(
    directory: str,
    arch: str,
    maps: Maps,
    registers: dict[str, int],
    read: Read,
    names: Mapping[int, str] | None = None,
) -> None:
    """Takes what Unwinder does. `names` has the JIT functions' names by their frames' pcs.

    A walk with an empty unwinder reads all that the offline one will need, be it JIT code, symfiles
    or the vDSO; so what it reads is what is saved, along with the stacks and the modules' files.
    """
    if os.path.exists(directory) and (not os.path.isdir(directory) or os.listdir(directory)):
        raise UserError(f"{directory} is not an empty folder; name a new one.")
    pieces = []

    def read_and_keep(address: int, size: int) -> bytes | None:
        if contents := read(address, size):
            pieces.append((address, contents))
        return contents

    unwinder = Unwinder(arch)
    unwinder.sync(maps)
    frames, _ = unwinder.walk(read_and_keep, registers)
    for pc, interrupted in {(frame["pc"], interrupted) for frame, _, interrupted in frames}:
        unwinder.place(read_and_keep, pc - (not interrupted))
    sps = [frame[stack_pointer(arch)] for frame, _, _ in frames]
    pieces += _stacks(unwinder, read, sps)

    os.makedirs(directory, exist_ok=True)
    for number, (start, contents) in enumerate(Memory(pieces).runs()):
        kind = "stack" if any(start <= sp < start + len(contents) for sp in sps) else "memory"
        with open(os.path.join(directory, f"{kind}{number}.data"), "wb") as file:
            file.writelines([start.to_bytes(ADDRESS_SIZE, "little"), contents])
    module_names = _module_names(maps)
    for path in unwinder.module_files():
        shutil.copyfile(path, os.path.join(directory, module_names[path]))
    lines = [
        f"{start:x}-{end:x} r-{'x' if executable else '-'}p {offset:x} 00:00 0"
        + (f"   {module_names[path]}" if path else "")
        for start, end, offset, executable, path in maps
    ]
    _write_lines(directory, "maps.txt", lines)
    lines = [f"{name}: {value:x}" for name, value in from_gdb(arch, registers).items()]
    _write_lines(directory, "regs.txt", lines)
    if names:
        lines = [
            f"{pc:x} {' '.join(name.splitlines())}" for pc, name in names.items() if name.strip()
        ]
        _write_lines(directory, "names.txt", lines)
    expected = backtrace.unwind(reader.load(directory)).to_text(methods=False)
    _write_lines(directory, "output.txt", expected.splitlines())

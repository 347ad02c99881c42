"""The selected inferior's address space: live, replayed, remote, in a core or under qemu-user.

Only a local process's can be read while gdb is building a frame: sending a packet frees the frames,
and running a command looks for the selected one. A command also runs those of any breakpoint that
has just been hit, so commands are a last resort and their results are kept.
"""

import bisect
import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import gdb

from .charset import for_files
from .feeds import target


class Mapping(NamedTuple):
    start: int
    end: int  # Exclusive.
    offset: int
    permissions: str  # As /proc/PID/maps has them: "r-xp".
    path: str | None  # None if anonymous. The kernel's own are "[stack]", "[vdso]" and so on.
    assumed: bool = False  # The target has not listed it: it is what lies between those known.

    @property
    def executable(self) -> bool:
        return self.permissions[2] == "x"

    @property
    def writable(self) -> bool:
        return self.permissions[1] == "w"


_PROC_LINE = re.compile(r"^(\w+)-(\w+) (....) (\w+) \S+ \d+ *(.*)$", re.M)
_CORE_FILE = re.compile(r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+) +(.*?) *$", re.M)
_CORE_SEGMENT = re.compile(r"^ *\[\d+\] +(0x\w+)->(0x\w+) at \w+: load\w* (.*)$", re.M)
_SECTION = re.compile(
    r"^From '(?P<path>.*)', file type|"
    r" at (?P<offset>0x\w+): (?P<flags>.*)\n *Start: (?P<start>0x\w+), End: (?P<end>0x\w+)",
    re.M,
)
_KERNEL_HALF = 1 << 63

_from_commands: tuple[tuple[int | None, int], list[Mapping]] | None = None


def current() -> list[Mapping]:
    """Every mapping as it is now, by address. Empty if there is no process."""
    global _from_commands
    inferior = gdb.selected_inferior()
    if not inferior.pid or not inferior.connection:
        return []
    key = (inferior.connection_num, inferior.pid)
    if _from_commands and _from_commands[0] == key:
        return _from_commands[1]
    is_core = target.kind() == "core"
    if not is_core and (listed := _from_proc()):
        return listed
    _from_commands = key, _from_core() if is_core else _from_sections()
    return _from_commands[1]


def at(known: list[Mapping], address: int) -> Mapping | None:
    index = bisect.bisect_right(known, address, key=lambda mapping: mapping.start) - 1
    return known[index] if index >= 0 and address < known[index].end else None


def with_code_at(known: list[Mapping], address: int) -> list[Mapping]:
    """Mappings that are out of date, amended for the fact that code is running at `address`."""
    around = at(known, address)
    if around and around.executable:
        return known
    below = [m for m in known if m.start <= address]
    above = known[len(below) :]
    if around:
        return [*below[:-1], around._replace(permissions="rwxp", assumed=True), *above]
    start, end = below[-1].end if below else 0x1000, above[0].start if above else 1 << 63
    return [*below, Mapping(start, end, 0, "rwxp", None, True), *above]


def _from_proc() -> list[Mapping]:
    # Once a process's first thread has ended, its maps are listed only under the others.
    thread = gdb.selected_thread()
    for task in (gdb.selected_inferior().pid, thread.ptid[1] if thread else 0):
        if contents := _read_target_file(f"/proc/{task}/maps"):
            return _parsed(contents)
    return []


@functools.lru_cache(maxsize=1)  # They are read at each stop, and seldom differ.
def _parsed(contents: bytes) -> list[Mapping]:
    return [
        Mapping(int(start, 16), int(end, 16), int(offset, 16), mode, path or None)
        for start, end, mode, offset, path in _PROC_LINE.findall(os.fsdecode(contents))
    ]


def _read_target_file(path: str) -> bytes:
    """Empty if it cannot be read. Unlike gdb, it never takes a local file for a remote one."""
    if target.kind() == "native":
        try:
            with open(path, "rb") as file:
                return file.read()
        except OSError:
            return b""
    opened = re.fullmatch(rb"F([0-9a-fA-F]+)", target.ask(f"vFile:open:{path.encode().hex()},0,0"))
    if not opened:
        return b""
    descriptor, contents = opened[1].decode(), b""
    try:
        while block := target.ask(f"vFile:pread:{descriptor},4000,{len(contents):x}").partition(
            b";"
        )[2]:
            contents += re.sub(rb"(?s)\}(.)", lambda escape: bytes([escape[1][0] ^ 0x20]), block)
    finally:
        target.ask(f"vFile:close:{descriptor}")
    return contents


def _output(command: str) -> str:
    try:
        return for_files(gdb.execute(command, to_string=True))
    except gdb.error:
        return ""


def _permissions(flags: str) -> str:
    words = flags.split()
    return f"r{'-' if 'READONLY' in words else 'w'}{'x' if 'CODE' in words else '-'}p"


def _from_core() -> list[Mapping]:
    """A core names its files in a note, and gives permissions only for the segments it has."""
    found = {
        int(start, 16): Mapping(int(start, 16), int(end, 16), int(offset, 16), "r-xp", path)
        for start, end, offset, path in _CORE_FILE.findall(_output("info proc mappings"))
    }
    auxv = re.search(r"AT_SYSINFO_EHDR.*(0x\w+)", _output("info auxv"))
    vdso = int(auxv[1], 16) if auxv else None
    for start, end, flags in _CORE_SEGMENT.findall(_output("maint info sections")):
        segment = Mapping(int(start, 16), int(end, 16), 0, "", None)
        if "CODE" in flags and segment.start >= _KERNEL_HALF:
            segment = segment._replace(path="[vsyscall]")
        elif "CODE" in flags and segment.start == vdso:
            segment = segment._replace(path="[vdso]")
        found[segment.start] = found.get(segment.start, segment)._replace(
            permissions=_permissions(flags)
        )
    result: list[Mapping] = []
    for mapping in sorted(found.values()):
        # gdb splits in two a segment that was dumped in part.
        if not result or mapping.start >= result[-1].end:
            result.append(mapping)
    return result


def _sections() -> Iterator[Mapping]:
    path = None
    for match in _SECTION.finditer(_output("maint info target-sections")):
        if match["path"]:
            path = match["path"]
        elif "LOAD" in match["flags"].split():
            start, end, offset = (int(match[name], 16) for name in ("start", "end", "offset"))
            yield Mapping(start, end, offset, _permissions(match["flags"]), path)


def _from_sections() -> list[Mapping]:
    """qemu-user before 8.1 lists no maps, but gdb knows where the modules' sections are."""
    modules: list[Mapping] = []
    for section in sorted(_sections()):
        last = modules[-1] if modules else None
        if last and last.path == section.path:
            shift = section.start - section.offset
            if (shift, section.permissions) == (last.start - last.offset, last.permissions):
                modules[-1] = last._replace(end=max(last.end, section.end))
                continue
        elif section.offset < 0x10000:  # The first segment starts with the file's header.
            section = section._replace(start=section.start - section.offset, offset=0)
        if not last or section.start >= last.end:
            modules.append(section)
    edges = [0x1000, *(edge for m in modules for edge in (m.start, m.end)), (1 << 48) - 1]
    gaps = zip(edges[::2], edges[1::2], strict=True)
    return sorted(modules + [Mapping(a, b, 0, "rwxp", None, True) for a, b in gaps if a < b])


def note_module(path: str) -> bool:
    """gdb has loaded a module. True if the mappings have to be read again now, by commands."""
    global _from_commands
    inferior = gdb.selected_inferior()
    if not _from_commands or _from_commands[0] != (inferior.connection_num, inferior.pid):
        return inferior.connection is not None and inferior.connection.type == "core"
    known, path = _from_commands[1], for_files(path)
    if (
        not (known and known[-1].assumed)
        or not os.path.isfile(path)
        or any(m.path == path for m in known)
    ):
        return False
    _from_commands = None
    return True

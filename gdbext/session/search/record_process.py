"""The registers and files of a process under `record full`, as the core takes them."""

import os
import re
from contextlib import suppress

import gdb

from ..feeds import target

REGISTER = re.compile(r"^ *(\S+) +(\d+) +\d+ +\d+ +\d+ +\S+(?: +0x(\w+))?", re.M)
MAP = re.compile(rb"^(\w+)-(\w+) (....) (\w+) \S+ ([1-9]\d*|0(?= +/SYSV)) +(.*)$", re.M)

File = tuple[int, bytes]
Map = tuple[int, int, int, bool, bool, File]


def registers() -> list[tuple[str, bytes]]:
    """By gdb's numbers. The value is empty where gdb has none."""
    table = gdb.execute("maint print cooked-registers", to_string=True)
    found = {
        int(number): (name, bytes.fromhex(value)[::-1])
        for name, number, value in REGISTER.findall(table)
    }
    return [found.get(number, ("", b"")) for number in range(max(found) + 1)]


def files() -> tuple[list[Map], list[tuple[int, File]]]:
    """What is mapped and what is open. Nothing, if the process is on another machine."""
    identities: dict[File, int] = {}

    # Devices are left out, since overlayfs gives one in maps and another to stat.
    def identify(inode: int, path: bytes) -> File:
        return identities.setdefault((inode, path), len(identities) + 1), path

    maps: list[Map] = []
    descriptors = []
    pid = target.host_pid()
    with suppress(OSError), open(f"/proc/{pid}/maps", "rb") as listing:
        # Those of qemu-user hold its guest's too, at their own addresses unless it was given -B.
        for start, end, mode, offset, inode, path in MAP.findall(listing.read()):
            span = int(start, 16), int(end, 16), int(offset, 16)
            maps.append((*span, mode[3:] == b"s", mode == b"r-xp", identify(int(inode), path)))
        for name in os.listdir(f"/proc/{pid}/fd"):
            link = f"/proc/{pid}/fd/{name}".encode()
            with suppress(OSError):
                descriptors.append((int(name), identify(os.stat(link).st_ino, os.readlink(link))))
    return maps, descriptors

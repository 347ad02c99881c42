"""Reads a snapshot's folder."""

import codecs
import mmap
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import UserError
from . import registers as register_names
from .memory import ADDRESS_SIZE, Memory

MAX_TEXT_SIZE = 64 << 20
_HEX = r"(?:0x)?0*([0-9a-f]{1,16})"
# "rip: 401000", or a line of gdb's `info registers`.
_REGISTER = re.compile(r"(\w+)(?:\s*:\s*(?:0x)?|\s+0x)([0-9a-f]+)(?:(?:\s{2,}|\t).*)?", re.I)
_MAP = re.compile(
    rf"{_HEX}-{_HEX}\s+[r-][w-]([x-])[ps-]\s+{_HEX}\s+\w+:\w+\s+(\d{{1,20}})(?:\s+(.*))?",
    re.I | re.S,
)
_NAME = re.compile(rf"{_HEX}\s+(.+)", re.I | re.S)
_LINK = re.compile(r"(\S+)\s+(.+)", re.S)


class Map(NamedTuple):
    start: int
    end: int
    offset: int
    executable: bool
    name: str | None  # As the snapshot spells it.
    path: str | None  # Where its file would be.


class Snapshot(NamedTuple):
    arch: str
    registers: dict[str, int]  # By gdb's names.
    maps: list[Map]
    symfiles: list[Map]
    memory: Memory
    names: dict[int, str]  # Of JIT functions, by the pcs of the frames in them.


def _lines(path: str, form: re.Pattern[str], example: str) -> Iterator[re.Match[str]]:
    if os.path.getsize(path) > MAX_TEXT_SIZE:
        raise UserError(
            f"{path} is over {MAX_TEXT_SIZE >> 20} MiB; check that it is the right file."
        )
    with open(path, "rb") as file:
        contents = file.read().removeprefix(codecs.BOM_UTF8)
    for raw in re.finditer(rb"\S[^\r\n]*", contents):
        line = os.fsdecode(raw[0].rstrip())
        if not (match := form.fullmatch(line)) or "\0" in line:
            before = contents[: raw.start()].replace(b"\r\n", b"\n")
            number = before.count(b"\n") + before.count(b"\r") + 1
            remedy = "save the file as UTF-8" if "\0" in line else f"write it as `{example}`"
            raise UserError(f"{path}:{number}: cannot read this line; {remedy}.")
        yield match


def _links(directory: str, names: set[str]) -> dict[str, str]:
    path = os.path.join(directory, "links.txt")
    links = {}
    for line in _lines(path, _LINK, "TARGET NAME") if os.path.isfile(path) else ():
        # Either half may have spaces in it, so the maps' names decide where to split.
        text = line[0]
        gaps = re.finditer(r"\s+", text) if len(text) < 1 << 13 else ()
        splits = ((text[: gap.start()], text[gap.end() :]) for gap in gaps)
        target, name = next((split for split in splits if split[1] in names), line.groups())
        links[name] = os.path.join(directory, target)
    return links


def _module_path(directory: str, name: str, inode: int, links: dict[str, str]) -> str:
    if name.startswith("[") and name not in links:
        return name
    choices = [links.get(name) or os.path.join(directory, name.lstrip("/"))]
    if name.startswith("/") and name not in links:
        choices.append(os.path.join(directory, os.path.basename(name)))
        # On another machine, the same path would give another library's rules.
        if os.path.isfile(name) and os.stat(name).st_ino == inode:
            choices.append(name)
    path = next(filter(os.path.isfile, choices), choices[0])
    if not os.path.exists(path) and os.path.isfile(f"{path}.gz"):
        raise UserError(f"{path}.gz is compressed; gunzip it first.")
    return os.path.abspath(path)


def _maps(directory: str) -> list[Map]:
    example = "7f0000-7f2000 r-xp 1000 00:00 0 libc.so"
    path = os.path.join(directory, "maps.txt")
    if not (lines := list(_lines(path, _MAP, example))):
        raise UserError(f"{path} is empty; copy /proc/PID/maps into it.")
    inodes = {line[6]: int(line[5]) for line in lines if line[6]}
    links = _links(directory, set(inodes))
    paths = {name: _module_path(directory, name, inode, links) for name, inode in inodes.items()}
    return sorted(
        (
            Map(int(start, 16), int(end, 16), int(offset, 16), x != "-", name, paths.get(name))
            for start, end, x, offset, _, name in (line.groups() for line in lines)
        ),
        key=lambda found: found.start,
    )


def _pieces(directory: str) -> Iterator[tuple[int, bytes | memoryview]]:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if not entry.name.endswith(".data") or entry.name[0] == "." or not entry.is_file():
            continue
        size = entry.stat().st_size
        if size < ADDRESS_SIZE:
            raise UserError(f"{entry.path} is too short to hold its address; save it again.")
        with open(entry.path, "rb") as file:
            # Each mapping holds a descriptor, and a snapshot may have thousands of small pieces.
            large = size > 1 << 24
            try:
                contents = memoryview(
                    mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if large else file.read()
                )
            except OSError as error:
                raise UserError(f"{entry.path} cannot be loaded: {error.strerror}.") from None
        yield int.from_bytes(contents[:ADDRESS_SIZE], "little"), contents[ADDRESS_SIZE:]


def _headers(maps: list[Map]) -> Iterator[bytes]:
    for found in maps:
        if found.path and os.path.isfile(found.path):
            with open(found.path, "rb") as file:
                yield file.read(20)


def _symfile(directory: str, start: int, end: int, name: str) -> Map:
    symfile = Map(start, end, 0, True, name, os.path.abspath(os.path.join(directory, name)))
    if not next(_headers([symfile]), b"").startswith(b"\x7fELF"):
        raise UserError(f"{symfile.path} is missing or is not ELF; name a symfile in {directory}.")
    return symfile


def load(directory: str, symfiles: Sequence[tuple[int, int, str]] = ()) -> Snapshot:
    for name in ("regs.txt", "maps.txt"):
        if not os.path.isfile(os.path.join(directory, name)):
            raise UserError(f"{directory} has no {name}; give the folder of one snapshot.")
    path = os.path.join(directory, "regs.txt")
    spelt = {line[1].lower(): int(line[2], 16) for line in _lines(path, _REGISTER, "pc: 7f1a2b")}
    maps = _maps(directory)
    jit_maps = [_symfile(directory, *symfile) for symfile in symfiles]
    arch = register_names.architecture(spelt, _headers(maps + jit_maps))
    if not arch:
        raise UserError(
            f"{path} is for RISC-V; jitsrc unwinds x86, x86-64, ARM, AArch64 and MIPS64."
        )
    registers = register_names.to_gdb(arch, spelt)
    for name in ("pc", register_names.stack_pointer(arch)):
        if name not in registers:
            missing = next(iter(register_names.from_gdb(arch, {name: 0})))
            raise UserError(f"{path} has no {missing}; add a line `{missing}: HEX`.")
    for name, value in registers.items():
        if value >> 8 * register_names.word_size(arch):
            raise UserError(f"{path}: {name} is too large for {arch}; check its value.")
    path = os.path.join(directory, "names.txt")
    lines = _lines(path, _NAME, "7f1a2b NAME") if os.path.isfile(path) else ()
    names = {int(line[1], 16): line[2] for line in lines}
    return Snapshot(arch, registers, maps, jit_maps, Memory(_pieces(directory)), names)

"""Our rules are readelf's, on every row."""

import re
import shutil

import pytest
from rig.cache import run
from rig.stacks import BIAS, map_module

from gdbext._native import Unwinder

HEAVY = pytest.mark.heavy


def library(compiler, name):
    return run(compiler, f"-print-file-name={name}").strip()


def readelf_rows(path):
    """(start, end, {column: rule}, the number of the column `ra`) for each row of each FDE."""
    initial, links = {}, {}
    text = run("readelf", "--debug-dump=frames-interp", "--debug-dump=no-follow-links", path)
    for entry in text.split("\n\n"):
        head, *table = entry.strip().splitlines() or [""]
        if not re.search(" CIE | FDE ", head):  # From 2.44 on, it prints .eh_frame_hdr too.
            continue
        columns = table[0].split()[1:] if table else []
        rows = [re.sub(r"r\d+ \((\w+)\)", r"=\1", line).split() for line in table[1:]]
        rows = [(int(row[0], 16), dict(zip(columns, row[1:], strict=True))) for row in rows]
        if " CIE " in head:
            initial[head.split()[0]] = rows[0][1] if rows else {}
            links[head.split()[0]] = re.search(r" ra=(\d+)", head)[1]
        elif fde := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", head):
            rows = rows or [(int(fde[2], 16), initial[fde[1]])]
            ends = [start for start, _ in rows[1:]] + [int(fde[3], 16)]
            for (start, rules), end in zip(rows, ends, strict=True):
                if start < min(end, ends[-1]):
                    yield start, min(end, ends[-1]), rules, links[fde[1]]


def agrees(name, theirs, ours, link):
    match theirs[0]:
        case "u":  # readelf does not tell "undefined" from "not mentioned".
            return ours in (None, "undefined") or (name == "ra" and ours == f"x{link}+0")
        case "s" if theirs == "s":
            return ours in (None, f"x{link}+0" if name == "ra" else f"{name}+0")
        case "=":
            return ours == f"{theirs[1:]}+0"
        case "c":
            return ours == f"[cfa{theirs[1:]}]"
        case "v" if theirs != "vexp":
            return ours == f"cfa{theirs[1:]}"
    if theirs.endswith("exp"):  # readelf does not show them; we reduce the simple ones.
        return ours is not None and not re.search("cfa|refused|undefined", ours)
    return ours == theirs


@pytest.mark.parametrize(
    ("arch", "find"),
    [
        pytest.param("x86-64", lambda: library("gcc", "libc.so.6"), id="libc"),
        pytest.param("x86-64", lambda: library("g++", "libstdc++.so.6"), id="libstdc++"),
        pytest.param("x86-64", lambda: shutil.which("gdb"), id="gdb", marks=HEAVY),
        pytest.param(
            "x86", lambda: library("i686-linux-gnu-gcc", "libc.so.6"), id="x86", marks=HEAVY
        ),
        pytest.param(
            "aarch64",
            lambda: library("aarch64-linux-gnu-gcc", "libc.so.6"),
            id="aarch64",
            marks=HEAVY,
        ),
    ],
)
def test_every_row(arch, find):
    path, unwinder = find(), Unwinder(arch)
    map_module(unwinder, path)
    columns = {"cfa", "ra", *unwinder.register_names()}
    count = 0
    for start, end, rules, link in readelf_rows(path):
        theirs = {"ra": "u"} | {
            n.lower(): rule for n, rule in rules.items() if n.lower() in columns
        }
        for pc in {start, end - 1}:
            text = unwinder.rules(lambda *_: None, BIAS + pc)
            ours = dict(rule.split("=") for rule in text.split())
            assert ours.keys() <= theirs.keys(), (hex(pc), text, rules)
            assert all(agrees(n, rule, ours.get(n), link) for n, rule in theirs.items()), (
                hex(pc),
                text,
                rules,
            )
        count += 1
    stats = unwinder.stats()
    print(f"{count} rows; {stats}")
    assert count > 10_000
    assert stats["table_bytes"] <= stats["section_bytes"]

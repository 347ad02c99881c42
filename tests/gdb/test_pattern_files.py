"""Reading and matching patterns, in the gdb whose Python will do it."""

import json
import os
import random

import pytest
from rig.debugger import live

GOOD = '("mem(cpy|move)", 1, "finish", "buffer_", "code"),'
STACK = ["memcpy", "finish", "main"]


class Session:
    def __init__(self, gdb, path):
        self.gdb, self.path = gdb, path
        gdb.run(f"set jitsrc patterns {path}")
        gdb.run("python import json; from jitsrc_gdb.session.patterns import current")

    def value(self, expression):
        return json.loads(self.gdb.run(f"python print(json.dumps({expression}))"))

    def matches(self, stack=STACK):
        return self.value(f"current()[0].matches({stack!r})")

    def lines(self, stack=STACK):
        return [int(origin.rpartition(":")[2]) for origin in self.matches(stack)]

    def problems(self):
        return [problem.removeprefix(f"{self.path}:") for problem in self.value("current()[1]")]


@pytest.fixture(scope="module")
def shared_gdb():
    with live() as gdb:
        yield gdb


@pytest.fixture
def session(shared_gdb, tmp_path):
    return Session(shared_gdb, tmp_path / "my pätterns.conf")


def test_regexes_are_anchored_at_the_start_only(session):
    session.path.write_text(
        f'{GOOD}\n("<unnamed>", 0, "<unn", "0", "0")\n("a{{,2}}é", 0, "", "s", "d")'
    )
    assert session.lines(["memcpy_avx", "finish(int)"]) == [1]
    assert session.lines(["__memcpy", "finish"]) == []
    assert session.lines(["memcpy", "other", "finish"]) == []
    assert session.lines(["memcpy"]) == []
    assert session.lines([None]) == [2]
    assert session.lines(["aaé"]) == [3]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_table_pasted_from_a_script(session, ending, mark):
    text = f"""patterns = [
    (
\t"mem"  # it's a comment (
        'cpy',
        1,
        r"finish\\b|x\\(",
        "begin()", "a#b",
    ),

    {GOOD} ("memcpy|\\(", 0x2, "main", "0", "0")
]"""
    session.path.write_bytes(mark + text.replace("\n", ending).encode() + b" # caf\xe9")
    assert (session.lines(), session.problems()) == ([2, 10, 10], [])


BAD = {
    '("a", 1, "b", "c"),': "expected 5 fields, found 4",
    '("a", 1, "b", "c", "d",': "not closed",
    '("a", 1, "b, "c", "d"),': "not closed",
    '("a" 1, "b", "c", "d"),': "invalid syntax",
    '("a", "1", "b", "c", "d"),': "hops must be",
    '("a", -1, "b", "c", "d"),': "hops must be",
    '("a", True, "b", "c", "d"),': "hops must be",
    '("a(", 1, "b", "c", "d"),': "base_name is not a valid regex",
    '("a", 1, "*b", "c", "d"),': "func_name is not a valid regex",
    '("a", 1, "b", 0, 0),': "source_var must be a quoted string",
    '("a", 1, "b", "c", " "),': "dest_var must be a gdb expression",
    '("a\\0", 1, "b", "c", "d"),': "null",
    '("a", 1, "b", src, dst),': "only quoted strings",
    '(__import__("os").abort(), 1, "b", "c", "d"),': "only quoted strings",
    '(\u201ca\u201d, 1, "b", "c", "d"),': "U+201C",
    '"a", 1, "b", "c", "d"': "expected (",
    "(" * 5000: "not closed",
    f'("{"a" * 20000}", 1, "b", "c", "d"),': "within 16384 characters",
}


@pytest.mark.parametrize("entry", BAD, ids=lambda entry: entry[:30])
def test_a_bad_entry_is_named_and_loses_no_other(session, entry):
    session.path.write_text(f"{GOOD}\n{entry}\n{GOOD}\n")
    assert session.lines() == [1, 3]
    (problem,) = session.problems()
    assert problem.startswith("2: ") and BAD[entry] in problem
    assert f"\n{session.path}:{problem}\n" in session.gdb.run("info jitsrc patterns")


def test_damage_to_some_lines_never_loses_the_others(session):
    rng = random.Random(1)
    for _ in range(40):
        lines = [GOOD] * 12
        damaged = rng.sample(range(12), 4)
        for index in damaged:
            at = rng.randrange(len(GOOD))
            lines[index] = GOOD[:at] + rng.choice("()\"'#,\\\0[") + GOOD[at + rng.randrange(3) :]
        session.path.write_text("\n".join(lines))
        assert set(session.lines()) >= {i + 1 for i in range(12) if i not in damaged}, lines


def test_an_edit_is_seen_at_once_and_nothing_else_rebuilds_the_table(session):
    session.path.write_text(GOOD)
    assert session.value("current()[0] is current()[0]") and session.lines() == [1]
    before = session.path.stat()
    session.path.write_text(GOOD.replace("finish", "FINISH"))
    os.utime(session.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert session.lines() == []


def test_endless_backtracking_is_cut_short_and_reported(session):
    session.path.write_text(f'("(.*)*(.*)*[!?]", 0, "", "s", "d"),\n{GOOD}')
    assert session.lines(["memcpy" + "a" * 200, "finish"]) == [2]
    assert session.problems()[0].startswith("1: a regex backtracks")


def test_a_file_that_cannot_be_used_is_reported(session):
    assert "No such file" in session.problems()[0]
    os.mkfifo(session.path)
    assert "not a regular file" in session.problems()[0]
    session.path.unlink()
    session.path.write_text("#" * 5_000_000)
    assert "over the limit" in session.problems()[0]
    session.path.write_text(GOOD, encoding="utf-16")
    assert "save it as UTF-8" in session.problems()[0]
    session.path.write_text(f"{GOOD}\n" + "(1)\n" * 1_000_000)
    assert session.problems()[100:] == ["102: not read from here, after 100 bad entries"]
    assert session.lines() == [1]


@pytest.mark.parametrize("config", ["absolute", "relative"])
def test_the_order_of_files_and_never_the_working_directory(tmp_path, config):
    stack = ["__memmove_avx_unaligned_erms", "js::jit::X86Encoding::BaseAssembler::executableCopy"]
    named, xdg, home = (tmp_path / d / "jitsrc/patterns.conf" for d in ("n", "xdg", ".config"))
    for path in (named, xdg, home, tmp_path / "patterns.conf"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('("", 0, "", "s", "d")')
    directory = str(tmp_path / "xdg") if config == "absolute" else "xdg"
    with live(env={"HOME": str(tmp_path), "XDG_CONFIG_HOME": directory}) as gdb:
        gdb.run(f"cd {tmp_path}")
        first, second, third = Session(gdb, named).matches(stack)
    assert (first, second) == (f"{named}:1", f"{xdg if config == 'absolute' else home}:1")
    assert "gdbext/patterns/patterns.conf:" in third

"""Input past a stated limit is refused, under a cap on memory and on processor time."""

import os
import re
import resource
import subprocess
import sys

import pytest
from rig import ROOT
from rig.debugger import GdbError, live
from rig.named import session, stops
from rig.record import compile_program

HEADROOM = 256 << 20
SECONDS = 20
HUGE = 1 << 40
RUNAWAY = "(.*)*(.*)*[!?]"
LONG = "a" * 200


def sparse(path):
    path.touch()
    os.truncate(path, HUGE)


ENDLESS = {"zero": lambda path: path.symlink_to("/dev/zero"), "fifo": os.mkfifo, "sparse": sparse}


def cap(gdb):
    pid = gdb.process.pid
    with open(f"/proc/{pid}/statm") as sizes:
        size = int(sizes.read().split()[0]) * resource.getpagesize() + HEADROOM
    resource.prlimit(pid, resource.RLIMIT_AS, (size, size))
    resource.prlimit(pid, resource.RLIMIT_CPU, (SECONDS, SECONDS))


def said(gdb, command):
    try:
        return gdb.run(command)
    except GdbError as error:
        return str(error)


@pytest.mark.parametrize(
    ("kind", "patterns", "names"),
    [
        ("zero", "is not a regular file", "is not a file"),
        ("fifo", "is not a regular file", "is not a file"),
        ("sparse", "over the limit of 4 MiB", "is over 16 GiB"),
    ],
)
def test_an_endless_file_in_a_setting(tmp_path, kind, patterns, names):
    ENDLESS[kind](path := tmp_path / "file")
    with session("live", tmp_path, "write rwx many:1 inside:0 pause") as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        cap(gdb)
        gdb.run(f"set jitsrc patterns {path}")
        gdb.run(f"set jitsrc names {path}")
        assert patterns in gdb.run("info jitsrc patterns")
        assert names in said(gdb, "info jitsrc functions")
        assert "main" in gdb.run("bt") and "main" in gdb.run("jitbt")
        gdb.run("set jitsrc names")
        assert "f0()" in gdb.run("bt")


def test_a_perf_map_that_is_one_long_line_takes_no_memory(tmp_path):
    (path := tmp_path / "names").touch()
    os.truncate(path, 2 * HEADROOM)
    with session("live", tmp_path, "none rwx") as gdb:
        cap(gdb)
        gdb.run(f"set jitsrc names {path}")
        assert f"{path}:1: passed over" in gdb.run("info jitsrc functions")


def test_a_runaway_jitbreak_regex_is_refused_or_disabled_and_the_others_go_on(tmp_path):
    with session("live", tmp_path, f"write rwx emit:0:{LONG} emit:1:b call:0 call:1") as gdb:
        cap(gdb)
        gdb.run(f"jitbreak -regex {RUNAWAY}")
        gdb.run("jitbreak -regex ^[ab]")
        assert re.search("stopped here.* backtracks without end", gdb.run("continue"))
        assert "(0 hits, disabled)" in gdb.run("jitbreak -list")
        assert f" in {LONG}" in gdb.run("continue")
        with pytest.raises(GdbError, match="backtracks without end; simplify"):
            gdb.run(f"jitbreak -regex {RUNAWAY}")
        assert len(gdb.json("jitbreak -list -json")["breakpoints"]) == 2
        assert stops(gdb)[0] == [("b", 1, 2)]


def test_a_vast_range_for_jitblame(tmp_path):
    with session("replay", tmp_path, "none rwx") as gdb:
        cap(gdb)
        assert "ask about 4 MiB at most" in said(gdb, f"jitblame $pc,+{HUGE}")


def test_a_stack_too_deep_for_the_memory_that_is_left(tmp_path):
    (tmp_path / "deep.c").write_text("int main(void) { return main() + 1; }")
    program = compile_program(tmp_path / "deep", tmp_path / "deep.c", flags=("-O0",))
    with live(program) as gdb:
        gdb.run("set exec-wrapper prlimit --stack=64000000")
        assert "SIGSEGV" in gdb.run("run")
        cap(gdb)
        assert said(gdb, "jitbt") == "jitbt ran out of memory; ask about less."
        assert len(gdb.json("jitbt -json 1000")["frames"]) == 1000


def unwind_capped(folder):
    command = ["prlimit", f"--as={HEADROOM}", f"--cpu={SECONDS}", sys.executable, "-m", "gdbext"]
    command += ["unwind", folder]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


@pytest.fixture
def snapshot(tmp_path):
    (tmp_path / "regs.txt").write_text("rip: 1000\nrsp: 8000\n")
    (tmp_path / "maps.txt").write_text("1000-2000 r-xp 0 00:00 0 module\n")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("regs.txt", "zero", "has no regs.txt"),
        ("maps.txt", "fifo", "has no maps.txt"),
        ("maps.txt", "sparse", "maps.txt is over 64 MiB"),
        ("names.txt", "sparse", "names.txt is over 64 MiB"),
        ("stack.data", "sparse", "stack.data cannot be loaded"),
    ],
)
def test_an_endless_file_in_a_snapshot(snapshot, name, kind, message):
    (snapshot / name).unlink(missing_ok=True)
    ENDLESS[kind](snapshot / name)
    done = unwind_capped(snapshot)
    assert done.returncode == 1 and re.fullmatch(f"jitsrc: .*{message}.*\n", done.stderr)


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_snapshot_with_an_endless_module_and_millions_of_blank_lines(snapshot, kind):
    ENDLESS[kind](snapshot / "module")
    with open(snapshot / "maps.txt", "a") as maps:
        maps.write("\n" * 40_000_000)
    done = unwind_capped(snapshot)
    assert done.returncode == 0 and "#00 pc 0000000000000000  module" in done.stdout

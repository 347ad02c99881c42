"""Where the names of JIT functions come from, and where they show."""

import os
import re
import shutil
import subprocess

import pytest
from rig import named
from rig.debugger import live
from rig.named import session, stops

each_mode = pytest.mark.parametrize(
    "mode", ["live", pytest.param("replay", marks=pytest.mark.heavy)]
)
ODD = "größe [a b]*→"


def listed(gdb, pattern=""):
    lines = gdb.run(f"info jitsrc functions {pattern}").splitlines()
    return [line.partition("  ")[2] for line in lines if line.startswith("0x")]


def entry(gdb, slot, name):
    return f"{gdb.integer(f'&slots[{slot}]'):x} 20 {name}"


@pytest.mark.parametrize(
    ("mode", "feed"),
    [("live", "jitdump"), ("replay", "write")]
    + [
        pytest.param(m, f, marks=pytest.mark.heavy)
        for m, f in [("live", "gdb"), ("replay", "stdio")]
    ],
)
def test_names_show_in_stacks_lists_and_completion(tmp_path, mode, feed):
    steps = f'emit:0:gone "emit:0:{ODD}" emit:1:other inside:0 pause emit:2:later'
    with session(mode, tmp_path, f"{feed} rwx {steps}") as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        assert listed(gdb) == [ODD, "other"]
        assert listed(gdb, "[a b]*") == [ODD]
        assert f" in {ODD} (" in gdb.run("bt")
        assert ODD in [frame["function"] for frame in gdb.json("jitbt -json")["frames"]]
        for command in "jitbreak", "jitbreak -once", "jitblame", "info jitsrc functions":
            assert f"{command} other\n" in gdb.run(f"complete {command} ot")


def test_a_stack_with_a_name_that_the_locale_cannot_spell(tmp_path):
    with session("live", tmp_path, f'write rwx "emit:0:{ODD}" call:0', env={"LC_ALL": "C"}) as gdb:
        gdb.run("jitbreak [a b]")
        assert "Breakpoint 2" in gdb.run("continue")
        assert "[a b]*" in gdb.run("bt")


def test_files_with_paths_that_the_locale_cannot_spell(tmp_path):
    folder = tmp_path / "mön dossier"
    folder.mkdir()
    program = shutil.copy(named.program(), folder)
    with session("live", folder, "none rwx many:1 inside:0 pause", program, {"LC_ALL": "C"}) as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        (folder / "names").write_text(f"{entry(gdb, 0, 'first')}\njunk\n")
        (folder / "patterns").write_text('("a", 0, "b", "c", "d")')
        gdb.run(f'set jitsrc names "{folder}/names"')
        gdb.run(f"set jitsrc patterns {folder}/patterns")
        assert f"  first\n{folder}/names:2: " in gdb.run("info jitsrc functions")
        assert f"  {folder}/patterns:1  ('a'" in gdb.run("info jitsrc patterns")
        result = gdb.json(f"jitbt -json -save '{folder}/snapshot'")
        assert (result["saved"], result["frames"][0]["module"]) == (f"{folder}/snapshot", program)
        assert "(first)" in (folder / "snapshot/output.txt").read_text()
        gdb.run(f"gcore {tmp_path}/core")
        gdb.run(f"core {tmp_path}/core")
        assert gdb.json("jitbt -json")["frames"] == result["frames"]


def test_completion_keeps_the_choice_open_among_more_names_than_gdb_shows(tmp_path):
    with session("live", tmp_path, "write rwx many:3000 pause") as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        gdb.run("set max-completions 20")
        offered = re.findall(r"^jitbreak (f\S+)$", gdb.run("complete jitbreak f1"), re.M)
        assert len(offered) == 20 and {"f1()", "f1999()"} <= set(offered)


def test_the_jit_interface_is_found_from_a_rust_frame(tmp_path):
    with session("live", tmp_path, "gdb rwx many:1 pause", named.program("gcc", "-g0")) as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        gdb.run("set language rust")
        assert listed(gdb) == ["f0()"]


def test_a_name_cannot_drive_the_terminal(tmp_path):
    with session("live", tmp_path, "write rwx emit:0:a\x1b[2Jb call:0") as gdb:
        gdb.run("jitbreak a")
        commands = "continue", "bt", "jitbt", "jitbreak -list", "info jitsrc functions"
        for output in map(gdb.run, commands):
            assert "a\\x1b[2Jb" in output and "\x1b" not in output


def test_a_half_written_line_counts_once_it_is_whole(tmp_path):
    line = "write rwx emit:0:whole 'raw:1 1 half' pause 'raw: more\nnonsense\n' emit:1:next pause"
    with session("live", tmp_path, line) as gdb:
        gdb.run("break paused")
        gdb.run("continue")
        assert listed(gdb) == ["whole"]
        gdb.run("continue")
        assert listed(gdb) == ["whole", "next"]
        assert ".map:3: passed over an entry that is not `HEX" in gdb.run("info jitsrc functions")
        gdb.run("set jitsrc names /no/such/file")
        assert "/no/such/file is not a file" in gdb.run("info jitsrc functions")


def test_a_truncated_jitdump_loses_no_complete_entry(tmp_path):
    with session("live", tmp_path, "jitdump rwx many:3") as gdb:
        gdb.run("break _exit")
        gdb.run("continue")
        [dump] = tmp_path.glob("*.dump")
        assert listed(gdb) == ["f0()", "f1()", "f2()"]
        os.truncate(dump, dump.stat().st_size - 5)
        gdb.run("stepi")
        assert listed(gdb) == ["f0()", "f1()"]


@each_mode
def test_a_named_file_is_read_as_saved_and_again_when_edited(tmp_path, mode):
    file = tmp_path / "größe names.txt"
    with session(mode, tmp_path, "none rwx many:2 pause call:1") as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        gdb.run(f"set jitsrc names {file}")
        assert "is not a file" in gdb.run("info jitsrc functions")
        upper = entry(gdb, 0, "").upper().replace(" ", "\t")
        file.write_bytes(f"\ufeff0x{upper}first\r\n\r\n{entry(gdb, 1, 'second')}".encode())
        assert listed(gdb) == ["first", "second"]
        file.write_bytes(
            f" 0X{entry(gdb, 0, 'café').replace(' 20 ', '  0x20 ')} \r".encode("latin1")
        )
        assert listed(gdb) == ["caf\\xe9"]
        file.write_text(entry(gdb, 0, "wide"), encoding="utf-16")
        assert re.match(r".*\n.* names.txt:1: .* in UTF-8", gdb.run("info jitsrc functions"))
        file.write_text(
            f"{entry(gdb, 0, 'a much longer name than before')}\n{entry(gdb, 1, 'b')}\n"
        )
        assert listed(gdb) == ["a much longer name than before", "b"]
        (tmp_path / "new").write_text(entry(gdb, 1, "renamed over"))
        (tmp_path / "new").rename(file)
        assert listed(gdb) == ["renamed over"]
        gdb.run("jitbreak over")
        assert stops(gdb)[0] == [("renamed over", 1, 1)]


@each_mode
def test_a_named_file_that_the_program_writes_holds_only_what_it_has_written(tmp_path, mode):
    file = tmp_path / "names.txt"
    with session(mode, tmp_path, "stdio rwx many:2 each:2", env={"NAMED_FILE": str(file)}) as gdb:
        gdb.run(f"set jitsrc names {file}")
        gdb.run("jitbreak f1")
        assert not gdb.json("jitbreak -list -json")["breakpoints"][0]["functions"]
        assert stops(gdb)[0] == [("f1()", 1, 2)]


def test_a_core_has_the_names_of_its_process(tmp_path):
    with session("live", tmp_path, "gdb rwx emit:0:crashed inside:0 pause") as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        gdb.run(f"gcore {tmp_path}/core")
    with live(named.program()) as gdb:
        gdb.run(f"core {tmp_path}/core")
        assert listed(gdb) == ["crashed"]


@pytest.mark.heavy
@pytest.mark.parametrize("feed", ["write", "reopen"])
def test_a_target_with_its_own_pids_and_its_own_tmp(feed):
    # It is process 1, and its perf map is out of our sight. It starts when it is sent a line.
    start = f"cd {named.program().parent}; mount -t tmpfs none /tmp; cp named /tmp; echo; read _"
    script = f"{start}; exec /tmp/named {feed} rwx many:2 each:2"
    command = ["unshare", "-rmpf", "--kill-child", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as outer:
        try:
            assert outer.stdout.readline()
            with open(f"/proc/{outer.pid}/task/{outer.pid}/children") as children, live() as gdb:
                gdb.run(f"attach {children.read()}")
                gdb.run("jitbreak *")
                outer.stdin.write(b"\n")
                outer.stdin.flush()
                assert stops(gdb)[0] == [("f0()", 0, 1), ("f1()", 1, 2)]
        finally:
            outer.kill()

"""jitbreak on the small JIT, which numbers its calls, so that a stop missed or doubled shows."""

import re
from itertools import product

import pytest
from rig import named
from rig.debugger import GdbError, live
from rig.named import results, results_alone, session, stops, where

DOTNET = "Enumerator[Int64,__Canon][System.Int64,System.__Canon]:Dispose():this"
MODES = ["live", "replay"]
heavy = pytest.mark.heavy
each_mode = pytest.mark.parametrize("mode", ["live", pytest.param("replay", marks=heavy)])


def run_all(mode, directory, line, pattern="*"):
    """The stops of a whole run, whose output must be as it is with no debugger."""
    with session(mode, directory, line) as gdb:
        gdb.run(f"jitbreak {pattern}")
        found, output = stops(gdb)
        assert gdb.run("show breakpoint always-inserted").endswith("off.\n")
    assert results(output) == results_alone(directory, line), output
    return found, output


def calls_of(count, first=1):
    return [(f"f{i}()", i, first + i) for i in range(count)]


TWENTY = "many:20 each:20 emit:0:new0() emit:19:new19() call:0 call:19 move:18:30 call:30 call:1"
TWENTY_STOPS = [
    *calls_of(20),
    *[("new0()", 0, 21), ("new19()", 19, 22), ("f18()", 30, 23), ("f1()", 1, 24)],
]


def matrix(quick, *axes):
    """Every combination; all but the `quick` ones are heavy."""
    return [pytest.param(*c, marks=() if " ".join(c) in quick else heavy) for c in product(*axes)]


@pytest.mark.parametrize(
    ("mode", "feed", "memory"),
    matrix(
        {"live write rwx", "live jitdump wx", "live gdb wx", "live stdio rwx", "live reopen wx"}
        | {"buffered jitdump rwx"},
        [*MODES, "buffered"],
        ["write", "stdio", "reopen", "jitdump", "gdb"],
        ["rwx", "wx"],
    ),
)
def test_twenty_functions_are_reused_and_moved(tmp_path, mode, feed, memory):
    found, output = run_all(mode, tmp_path, f"{feed} {memory} {TWENTY}")
    assert found == TWENTY_STOPS
    assert "warning: jitbreak" not in output


@heavy
@pytest.mark.parametrize(("feed", "memory"), [("write", "rwx"), ("jitdump", "wx"), ("gdb", "rwx")])
@pytest.mark.parametrize(
    ("arch", "triple"),
    [
        ("aarch64", "aarch64-linux-gnu"),
        ("mips64el", "mips64el-linux-gnuabi64"),
        ("mips64", "mips64-linux-gnuabi64"),
    ],
)
def test_every_call_is_a_stop_under_qemu(tmp_path, arch, triple, feed, memory):
    line = f"{feed} {memory} {TWENTY}"
    with named.emulated(arch, triple, tmp_path, line) as gdb:
        gdb.run("jitbreak *")
        found, output = stops(gdb)
    assert found == TWENTY_STOPS
    assert "exited normally" in output and "warning: jitbreak" not in output
    assert results((tmp_path / "output").read_text()) == results_alone(tmp_path, line)


@heavy
@pytest.mark.parametrize("feed", ["write", "jitdump", "gdb"])
@pytest.mark.parametrize("mode", MODES)
def test_every_call_is_a_stop_on_x86(tmp_path, mode, feed):
    line = f"{feed} rwx {TWENTY}"
    with session(mode, tmp_path, line, named.program("i686-linux-gnu-gcc")) as gdb:
        gdb.run("jitbreak *")
        found, output = stops(gdb)
    assert found == TWENTY_STOPS
    assert results(output) == results_alone(tmp_path, line)


@each_mode
def test_an_address_reused_by_another_function_is_no_stop(tmp_path, mode):
    steps = "many:8 emit:0:other emit:7:other each:8 emit:7:f7() call:7"
    found, _ = run_all(mode, tmp_path, f"write rwx {steps}", "()")
    assert found == [*calls_of(7)[1:], ("f7()", 7, 9)]


@pytest.mark.parametrize(("mode", "feed"), matrix({"live lines"}, MODES, ["lines", "jitdump"]))
def test_a_few_are_picked_out_of_a_buffered_dump(tmp_path, mode, feed):
    steps = " ".join(f"emit:{i}:{'ab'[i % 3 == 2]}{i} call:{i}" for i in range(12))
    found, output = run_all(mode, tmp_path, f"{feed} rwx {steps} move:2:20 call:20", "b")
    assert found == [(f"b{i}", i, i + 1) for i in (2, 5, 8, 11)] + [("b2", 20, 13)]
    assert "warning: jitbreak" not in output


@pytest.mark.parametrize(
    ("mode", "memory", "step"),
    matrix({"live rwx remap", "live wx overmap"}, MODES, ["rwx", "wx"], ["remap", "overmap"]),
)
def test_unmapped_functions_are_forgotten(tmp_path, mode, memory, step):
    found, _ = run_all(mode, tmp_path, f"write {memory} many:8 call:7 {step} each:8")
    assert found == [("f7()", 7, 1)]


@pytest.mark.parametrize(("mode", "memory"), matrix({"live rwx", "live wx"}, MODES, ["rwx", "wx"]))
def test_no_trap_goes_back_into_code_that_has_replaced_a_function(tmp_path, mode, memory):
    steps = "many:8 shift:7 emit:9:later shift:7 call:9"
    found, output = run_all(mode, tmp_path, f"write {memory} {steps}")
    assert found == [("later", 9, 3)]
    assert output.count("stored other code over f7()") == 1


@each_mode
def test_protected_code_is_patched_under_its_breakpoints(tmp_path, mode):
    found, output = run_all(mode, tmp_path, "write wx many:8 patch:0 patch:7 call:7 call:0")
    assert found == [("f7()", 7, 1), ("f0()", 0, 2)]
    assert "warning: jitbreak" not in output


@each_mode
def test_a_patch_over_a_trap_survives_a_stop_and_is_reported(tmp_path, mode):
    line = "write rwx many:8 patch:0 patch:7 pause call:7 call:0"
    with session(mode, tmp_path, line) as gdb:
        gdb.run("jitbreak *")
        gdb.run("break paused")
        assert "patched the start of f7(), so calls may have been missed" in gdb.run("continue")
        found, output = stops(gdb)
    assert found == [("f7()", 7, 1), ("f0()", 0, 2)]
    assert results(output) == results_alone(tmp_path, line)


def test_a_trap_in_an_unannounced_copy_is_mended(tmp_path):
    line = "write rwx many:8 copy:7:9 call:9"
    with session("live", tmp_path, line) as gdb:
        gdb.run("jitbreak *")
        assert "Mended" in gdb.run("continue")
        assert results(gdb.run("continue")) == results_alone(tmp_path, line)


def test_memory_that_is_not_executable_is_never_armed(tmp_path):
    line = "write rwx many:5 data:JS:~bytecode pause"
    with session("live", tmp_path, line) as gdb:
        gdb.run("jitbreak *")
        gdb.run("break paused")
        gdb.run("continue")
        [entry] = gdb.json("jitbreak -list -json")["breakpoints"]
        states = {f["name"]: f["state"] for f in entry["functions"]}
        assert (states["JS:~bytecode"], states["f4()"]) == ("not executable", "software")
        assert results(gdb.run("continue")) == results_alone(tmp_path, line)


def test_a_run_stays_in_the_foreground_where_there_is_no_jit_interface():
    with live("true") as gdb:
        gdb.run("jitbreak *")
        assert "exited normally" in gdb.run("run")


@each_mode
def test_unwritable_code_takes_hardware_breakpoints(tmp_path, mode):
    found, _ = run_all(mode, tmp_path, "write shared many:2 each:2")
    assert found == calls_of(2)


def test_running_out_of_hardware_breakpoints_stops_and_names_the_remedy(tmp_path):
    with session("live", tmp_path, "write shared many:6 each:6") as gdb:
        gdb.run("jitbreak *")
        output = gdb.run("continue")
        assert "will not stop in f4()" in output and "EnableWriteXorExecute=0" in output
        assert gdb.integer("calls") == 0
        found, output = stops(gdb)
        assert found == calls_of(4) and "will not stop in f5()" in output


@pytest.mark.parametrize(
    ("mode", "feed"),
    matrix({"replay write"}, ["replay", "buffered"], ["write", "jitdump", "gdb"]),
)
def test_reverse_continue_stops_at_each_version(tmp_path, mode, feed):
    steps = (
        "emit:0:hot1 call:0 emit:0:cold call:0 emit:1:hot2 call:1 call:1 emit:1:cold call:1 pause"
    )
    with session(mode, tmp_path, f"{feed} rwx {steps}") as gdb:
        gdb.run("tbreak paused")
        gdb.run("continue")
        gdb.run("jitbreak hot")
        gdb.run("break feed_open")
        hits = [("hot1", 0, 1), ("hot2", 1, 3), ("hot2", 1, 4)]
        assert stops(gdb, "reverse-continue")[0] == hits[::-1]
        assert stops(gdb)[0] == hits


def test_too_many_to_go_backwards_is_refused_and_forwards_still_works(tmp_path):
    with session("replay", tmp_path, "write rwx many:8 each:8") as gdb:
        gdb.run("jitbreak *")
        for _ in range(7):
            gdb.run("continue")
        with pytest.raises(GdbError):
            gdb.run("reverse-continue")
        assert where(gdb) == (6, 7)
        gdb.run("disable 2")
        gdb.run("jitbreak f5")
        assert "in f5()" in gdb.run("reverse-continue")
        gdb.run("enable 2")
        assert stops(gdb)[0] == calls_of(8)[6:]


def test_names_work_as_pasted(tmp_path):
    names = [DOTNET, "JS:*add one /tmp/a b.js:1:15", "größe→'x", "-x", "a if b"]
    steps = " ".join(f'"emit:{i}:{name}"' for i, name in enumerate(names))
    with session("live", tmp_path, f"write rwx {steps} emit:9:JS:add call:9 each:5") as gdb:
        for pattern in (*names[:3], "-- -x", "'a if b' if 1"):
            gdb.run(f"jitbreak {pattern}")
        assert stops(gdb)[0] == [(name, i, i + 2) for i, name in enumerate(names)]


@pytest.mark.parametrize(
    ("commands", "calls"),
    [
        (["jitbreak f1 if calls > 3"], [5, 8]),
        (["jitbreak f1", "condition 2 calls == 5"], [5]),
        (["jitbreak f1", "ignore 2 2"], [8]),
        (["jitbreak -once f1"], [2]),
        (["jitbreak -regex ^f[02]"], [1, 3, 4, 6, 7, 9]),
        ([r"jitbreak -regex (?i)F{,1}1\(|^2"], [2, 5, 8]),
        (["jitbreak f1", "jitbreak f2", "jitbreak -delete 2"], [3, 6, 9]),
        (["jitbreak f1", "jitbreak f2", "delete 3", "jitbreak f1"], [2, 5, 8]),
    ],
)
def test_options_and_gdbs_own_commands(tmp_path, commands, calls):
    with session("live", tmp_path, "write rwx many:3 each:3 each:3 each:3") as gdb:
        for command in commands:
            gdb.run(command)
        assert [call for _, _, call in stops(gdb)[0]] == calls


def test_it_is_pending_before_the_run_and_lasts_through_threads_exec_and_reruns(tmp_path):
    steps = ["emit:1:a", "thread:1", "exec", "jitdump", "wx", "emit:2:ab", "call:2"]
    with live(named.program(), "write", "rwx", *steps, env={"NAMED_DIRECTORY": tmp_path}) as gdb:
        assert gdb.run("jitbreak a") == "Breakpoint 1 (jitbreak a): pending.\n"
        for _ in range(2):
            assert "Thread 2 hit Breakpoint 1" in gdb.run("run")
            assert stops(gdb)[0] == [("ab", 2, 1)]
        assert "(4 hits, pending)" in gdb.run("jitbreak -list")


def test_commands_run_at_each_stop(tmp_path):
    script = tmp_path / "script.gdb"
    script.write_text('jitbreak f1\ncommands\nprintf "at %d\\n", calls\ncontinue\nend\ncontinue\n')
    with session("live", tmp_path, "write rwx many:2 " + "each:2 " * 20) as gdb:
        output = gdb.run(f"source {script}")
    assert re.findall(r"^at (\d+)", output, re.M) == [str(n) for n in range(2, 41, 2)]
    assert "exited normally" in output


def test_commands_of_another_breakpoint_may_continue(tmp_path):
    script = tmp_path / "script.gdb"
    script.write_text("break paused\ncommands\ncontinue\nend\n")
    with session("live", tmp_path, "write rwx many:8 pause call:6 pause call:7 pause") as gdb:
        gdb.run(f"source {script}")
        gdb.run("jitbreak *")
        assert stops(gdb)[0] == [("f6()", 6, 1), ("f7()", 7, 2)]
        assert gdb.run("show breakpoint always-inserted").endswith("off.\n")


def test_an_engine_that_announces_nothing_gets_its_switch_named(tmp_path):
    _, output = run_all("live", tmp_path, "none rwx many:1 each:1")
    assert "announced no JIT functions" in output and "--perf-basic-prof" in output


def test_an_announcement_that_no_hook_saw_is_reported(tmp_path):
    with session("live", tmp_path, "syscall rwx many:1 pause each:1") as gdb:
        gdb.run("jitbreak *")
        gdb.run("break paused")
        assert "Earlier calls may have been missed" in gdb.run("continue")
        assert stops(gdb)[0] == calls_of(1)


def test_an_announcement_that_no_hook_saw_is_reported_at_the_end(tmp_path):
    found, output = run_all("live", tmp_path, "syscall rwx many:1 each:1")
    assert not found and "f0() was not announced through libc" in output


def test_misuse_is_one_line_and_leaves_no_breakpoint():
    with live() as gdb:
        for arguments, cause in {
            "": "needs part of a function's name",
            "-regex (": "Bad regex",
            "-regex a)(b": "Bad regex: unmatched closing parenthesis at offset",
            "-delete 7": "no jitbreak 7",
            "-delete": "needs a value",
            "-json f": "goes with -list",
        }.items():
            with pytest.raises(GdbError, match=f"^[^\n]*{cause}[^\n]*$"):
                gdb.run(f"jitbreak {arguments}")
        assert gdb.run("info breakpoints").startswith("No breakpoints")

"""`jitbt`, the fallbacks in their order, and how the unwinder lives beside gdb's and others'."""

import json
import re
import subprocess
import sys

import pytest
from backtraces.hosts import build_host, emulated, stopped
from jits.terminal import Terminal
from rig import ROOT, engines
from rig.debugger import GdbError, live
from rig.record import compile_program, record


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build_host(tmp_path_factory.mktemp("host"), "-O2")


def functions(result):
    return [frame["function"] for frame in result["frames"]]


def methods(result):
    return [frame["method"] for frame in result["frames"]]


def bt_functions(gdb):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(.*?)(?: \(.*)?$", gdb.run("bt"), re.M)


def into_callee(gdb):
    gdb.run("tbreak callee")
    gdb.run("continue")


def offline(directory):
    command = [sys.executable, "-m", "gdbext", "unwind", "--json", directory]
    return json.loads(subprocess.check_output(command, cwd=ROOT, timeout=60))


def assert_saves(gdb, directory):
    result = gdb.json(f"jitbt -json -save '{directory}'")
    saved = offline(directory)
    assert saved["stop"] == result["stop"] == "outermost"
    # Offline, as in libunwindstack, a return address is moved back into its call.
    back = 4 if "aarch64" in gdb.run("show architecture") else 1
    assert [(int(f["pc"], 16), f["sp"], f["method"]) for f in saved["frames"]] == [
        (int(f["pc"], 16) - back * (level > 0), f["sp"], f["method"])
        for level, f in enumerate(result["frames"])
    ]


def test_frames_text_trace_and_stats(tmp_path, host):
    with stopped("live", tmp_path, "enter", host, "callee_pops") as gdb:
        into_callee(gdb)
        result = gdb.json("jitbt -json")
        assert functions(result)[:5] == ["callee", None, None, "enter", "main"]
        assert methods(result)[:5] == ["context", "cfi", "analysis", "analysis", "cfi"]
        assert (result["stop"], result["warnings"]) == ("outermost", [])
        gdb.run("frame 3")
        lines = (ROOT / "tests/backtraces/host.c").read_text().splitlines()
        enter = result["frames"][3]
        assert "long enter(" in lines[enter["line"] - 1] and enter["file"].endswith("host.c")
        assert (enter["pc"], enter["sp"]) == (hex(gdb.integer("$pc")), hex(gdb.integer("$sp")))
        assert (enter["module"], result["frames"][1]["module"]) == (str(host), None)

        assert gdb.json("jitbt -json") == result and "#3" in gdb.run("frame")
        assert re.search(r"^#3 +0x\w+ +analysis +enter at .*host.c:\d+$", gdb.run("jitbt"), re.M)
        assert re.search(
            r"#1 .*\n.*\n +the exit at 0x\w+ gives cfa=rsp\+16\n", gdb.run("jitbt -trace")
        )
        assert gdb.json("jitbt -json 2")["frames"] == result["frames"][:2]
        stats = gdb.run("info jitsrc stats")
        assert re.search(r"analysis +[1-9]", stats) and re.search(r"scan +0", stats)


def test_json_is_not_paged_or_wrapped(tmp_path, host):
    record(tmp_path / "trace", host, "callee_pops")
    with Terminal(tmp_path / "trace") as terminal:
        for command in ("break enter", "continue", "set height 4", "set width 40"):
            terminal.run(command)
        terminal.type("jitbt -json\n")
        printed = terminal.read_prompt(20).splitlines()[-1]
        assert functions(json.loads(printed))[:2] == ["enter", "main"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("jitbt 0", "not a number of frames"),
        ("jitbt -exact", "rr"),
        ("jitbt -save /", "not an empty folder"),
        ("jitbt -save", "needs a value"),
    ],
)
def test_misuse(tmp_path, host, command, message):
    with live(host) as gdb:
        with pytest.raises(GdbError, match="no process"):
            gdb.run("jitbt")
        gdb.run("start")
        with pytest.raises(GdbError, match=message):
            gdb.run(command)


@pytest.mark.parametrize(
    ("shape", "host_flags", "method"),
    [
        ("stuck_lost_with_frame_pointer", "-O2", "frame-pointer"),
        ("stuck_lost", "-O2", "scan"),
        # Here the frame pointer is the caller's own, and following it would skip the caller.
        ("stuck_lost", "-O0", "scan"),
    ],
)
def test_code_that_defeats_the_analysis(tmp_path, shape, host_flags, method):
    host = build_host(tmp_path, "-O2", host_flags=[host_flags])
    with stopped("live", tmp_path, "enter", host, shape) as gdb:
        assert "SIGTRAP" in gdb.run("continue")
        result = gdb.json("jitbt -json")
        assert functions(result)[:3] == [None, "enter", "main"]
        assert methods(result)[1] == method
        guessed = method == "scan"
        assert bt_functions(gdb) == ["??", "[guess] enter" if guessed else "enter", "main"]
        assert ("guess" in gdb.run("jitbt")) == guessed


@pytest.mark.parametrize(
    ("shape", "generated", "fooled"),
    [("stuck_lost", 1, False), ("stuck_lost_with_decoy", 1, True), ("stuck_nested", 2, True)],
)
def test_history_is_not_fooled(tmp_path, host, shape, generated, fooled):
    with stopped("rr", tmp_path, "enter", host, shape) as gdb:
        assert "SIGTRAP" in gdb.run("continue")
        right = [*[None] * generated, "enter", "main"]
        assert (functions(gdb.json("jitbt -json"))[: len(right)] != right) == fooled
        gdb.run("up")
        place = [gdb.run(command) for command in ("frame", "when", "when-ticks", "info registers")]
        result = gdb.json("jitbt -exact -json")
        assert functions(result)[: len(right)] == right and result["stop"] == "outermost"
        assert methods(result)[: len(right)] == ["context", *["history"] * generated, "cfi"]
        assert "has not returned" in gdb.run("jitbt -exact -trace")
        assert [gdb.run(c) for c in ("frame", "when", "when-ticks", "info registers")] == place
        assert gdb.run("info checkpoints").count("jitsrc") <= 1  # The one at the recording's start.
        assert "SIGKILL" in gdb.run("continue")
        assert functions(gdb.json("jitbt -exact -json"))[: len(right)] == right


def test_through_a_signal_and_a_call_from_gdb(tmp_path, host):
    with stopped("live", tmp_path, "enter", host, "stuck_at_garbage") as gdb:
        gdb.run("call (void) signal(4, callee)")
        assert "SIGILL" in gdb.run("continue")
        into_callee(gdb)
        assert bt_functions(gdb) == ["callee", "<signal handler called>", "??", "enter", "main"]
        assert methods(gdb.json("jitbt -json"))[:4] == ["context", "cfi", "signal", "analysis"]
        gdb.run("frame 2")
        gdb.run("tbreak note_return")
        with pytest.raises(GdbError):
            gdb.run("call note_return(0)")
        assert bt_functions(gdb)[-3:] == ["??", "enter", "main"]


def test_a_return_address_of_zero_in_a_replay(tmp_path):
    (tmp_path / "zero.c").write_text('int main(void) { __asm__("push $0; push $0; jmp *(%rsp)"); }')
    program = compile_program(tmp_path / "zero", tmp_path / "zero.c")
    with stopped("rr", tmp_path, "main", program) as gdb:
        assert "SIGSEGV" in gdb.run("continue")
        assert bt_functions(gdb)[:2] == ["??", "??"]


def test_next_steps_over_a_call_in_generated_code(tmp_path, host):
    with stopped("live", tmp_path, "enter", host, "saved_by_moves") as gdb:
        into_callee(gdb)
        gdb.run("finish")
        after = gdb.integer("$pc")
        gdb.run("set $pc -= 3")
        gdb.run("nexti")
        assert gdb.integer("$pc") == after


def test_a_snapshot_and_a_core_have_the_same_frames(tmp_path):
    with stopped(
        "live", tmp_path, "callee", engines.luajit(), ROOT / "tests/engines/call.lua"
    ) as gdb:
        gdb.run("break callee if value == 15")
        gdb.run("continue")
        assert_saves(gdb, tmp_path / "a snapshot")
        result, trace = gdb.json("jitbt -json"), bt_functions(gdb)
        assert trace == ["callee", "??", "lua_pcall", "main"]
        gdb.run(f"gcore {tmp_path}/core")
    for load_first in (True, False):
        with live(engines.luajit(), load=load_first) as gdb:
            gdb.run(f"core-file {tmp_path}/core")
            gdb.run(f"source {ROOT}/jitsrc.py")
            assert bt_functions(gdb) == trace
            assert gdb.json("jitbt -json") == result


def test_a_replay_whose_program_is_gone(tmp_path):
    host = build_host(tmp_path, "-O2")
    with stopped("rr", tmp_path, "enter", host, "stack_arguments", then=host.unlink) as gdb:
        # A breakpoint's commands, and a selected outer frame, must survive our reading the maps.
        gdb.run("python b = gdb.Breakpoint('callee'); b.commands = 'bt'")
        gdb.run("continue")
        gdb.run("frame 3")
        gdb.run("info threads")
        assert "enter" in gdb.run("frame")
        assert bt_functions(gdb) == ["callee", "??", "??", "enter", "main"]
        assert_saves(gdb, tmp_path / "snapshot")
        assert "enter" in gdb.run("frame")


@pytest.mark.heavy
def test_a_snapshot_from_qemu(tmp_path):
    host = build_host(tmp_path, "-O2", compiler="aarch64-linux-gnu-gcc")
    with emulated("aarch64", "enter", host, "stack_arguments") as gdb:
        into_callee(gdb)
        assert functions(gdb.json("jitbt -json"))[:5] == ["callee", None, None, "enter", "main"]
        assert_saves(gdb, tmp_path / "snapshot")


@pytest.mark.parametrize("flags", [["-O2"], ["-O0", "-g0", "-fno-asynchronous-unwind-tables"]])
def test_other_backtraces_are_unchanged(tmp_path, flags):
    program = compile_program(tmp_path / "plain", ROOT / "tests/backtraces/plain.c", flags=flags)
    with stopped("live", tmp_path, "main", program) as gdb:
        gdb.run("handle SIGUSR1 nostop noprint")
        gdb.run("break innermost")
        gdb.run("continue")
        for _ in range(25):
            ours = gdb.run("bt") + gdb.run("frame apply all info registers rbx rbp r12")
            gdb.run("disable unwinder global jitsrc")
            assert gdb.run("bt") + gdb.run("frame apply all info registers rbx rbp r12") == ours
            gdb.run("enable unwinder global jitsrc")
            gdb.run("stepi")
        assert "<signal handler called>" in ours
        assert re.search(r"analysis +0\n", gdb.run("info jitsrc stats"))


def test_frames_that_gdb_has_a_symfile_for_are_left_to_it(tmp_path):
    luajit = engines.luajit("LUAJIT_USE_GDBJIT")
    with stopped(
        "live", tmp_path, "callee if value == 15", luajit, ROOT / "tests/engines/call.lua"
    ) as gdb:
        assert bt_functions(gdb) == ["callee", "TRACE_1", "lua_pcall", "main"]
        assert re.search(r"cfi +0\n(.*\n)*? +analysis +0\n", gdb.run("info jitsrc stats"))
        result = gdb.json("jitbt -json")
        assert functions(result)[:3] == ["callee", "TRACE_1", "lua_pcall"]
        assert methods(result)[2] == "cfi"


ENGINES_OWN = """
import gdb.unwinder
asked = []
class Own(gdb.unwinder.Unwinder):
    def __call__(self, pending):
        asked.append(int(pending.read_register("rip")))
gdb.unwinder.register_unwinder(None, Own("own"))
"""


@pytest.mark.parametrize("load_first", [True, False])
def test_an_engines_own_unwinder_is_asked_first(host, load_first):
    with live(host, "leaf", load=load_first) as gdb:
        gdb.run(f"python exec({ENGINES_OWN!r})")
        gdb.run(f"source {ROOT}/jitsrc.py")
        gdb.run("break enter")
        gdb.run("run")
        while "??" not in gdb.run("stepi"):
            pass
        assert bt_functions(gdb) == ["??", "enter", "main"]
        assert gdb.run(f"python print({gdb.integer('$pc')} in asked)") == "True\n"

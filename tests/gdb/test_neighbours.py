"""jitsrc beside other scripts, and under gdb's other interfaces."""

import ast
import json
import os
import re
import subprocess
import time

import pytest
from rig import ROOT
from rig.cache import run
from rig.debugger import gdb_path, replay
from rig.demo import check_answer
from rig.record import rr

ENVIRONMENT = {**os.environ, "XDG_CONFIG_HOME": os.devnull, "DEBUGINFOD_URLS": ""}
NAMESAKE = """
class Namesake(gdb.Command):
    def __init__(self):
        super().__init__("jitsrc", gdb.COMMAND_RUNNING)
        self.dont_repeat()

    def invoke(self, argument, from_tty):
        print("the other one")

Namesake()
print("all of it ran")
"""
# What pwndbg and GEF do: on every stop they read frames and registers, and they change settings.
DASHBOARD = """
stops = []

def context(event):
    frame = gdb.selected_frame()
    stops.append(frame.pc())
    print("context", frame.read_register("sp"), gdb.execute("bt 3", to_string=True))

gdb.events.stop.connect(context)
gdb.prompt_hook = lambda current: ""
for setting in ("disassembly-flavor intel", "output-radix 16", "print pretty on", "step-mode on"):
    gdb.execute("set " + setting, to_string=True)
"""


def start(trace, *options):
    return [
        rr(),
        "replay",
        "-d",
        gdb_path(),
        trace,
        "--",
        "-nx",
        "-ix",
        ROOT / "jitsrc.py",
        *options,
    ]


@pytest.mark.parametrize("ours_first", [True, False])
def test_the_name_is_ours_whenever_mozillas_script_is_loaded(tmp_path, ours_first):
    (tmp_path / "other.py").write_text(NAMESAKE)
    scripts = [ROOT / "jitsrc.py", tmp_path / "other.py", tmp_path / "other.py"]
    options = [word for each in scripts[:: 1 if ours_first else -1] for word in ("-x", each)]
    command = [gdb_path(), "-nx", "-batch", *options, "-ex", "jitsrc"]
    command += ["-ex", "python import sys; print(sys.getprofile())"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout == "all of it ran\n" * 2 + "None\n"
    assert done.stderr.count("\n") == 1 and "There is no process" in done.stderr


def test_a_dashboard_is_not_redrawn_for_the_searchs_own_stops(tmp_path, demo_trace):
    (tmp_path / "dashboard.py").write_text(DASHBOARD)
    with replay(demo_trace) as gdb:
        gdb.run(f"source {tmp_path}/dashboard.py")
        assert "context" in gdb.run("continue")
        printed = gdb.run("jitsrc -json")
        check_answer(json.loads(printed))
        assert gdb.run("python print(len(stops))") == "1\n"


def test_under_mi_output_is_console_records_and_the_frame_is_the_emitters(demo_trace):
    commands = ["-exec-continue", '-interpreter-exec console "jitsrc -json"', "-stack-list-frames"]
    with subprocess.Popen(
        ["timeout", "120", *start(demo_trace, "-i=mi")],
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        errors="replace",
    ) as process:

        def ask(command, end):
            print(command, file=process.stdin, flush=True)
            lines = []
            while not lines or not lines[-1].startswith((end, "^error")):
                lines.append(process.stdout.readline())
                assert lines[-1], lines
            return lines

        ask("1-gdb-version", "1^done")
        ask(commands[0], "*stopped")
        answer, frames = ask(commands[1], "^done"), ask(commands[2], "^done")
    assert all(line.startswith(("~", "&", "=", "*", "^done", "(gdb)")) for line in answer), answer
    console = "".join(ast.literal_eval(line[1:]) for line in answer if line.startswith("~"))
    check_answer(json.loads(re.search(r'^\{".*', console, re.M)[0]))
    assert any(line.startswith("=thread-selected") and "horner.c" in line for line in answer)
    assert 'func="emit_add_pooled"' in frames[-1]


def test_the_tui_shows_the_answer_and_the_emitters_source(tmp_path, demo_trace):
    tmux = "tmux", "-f", os.devnull, "-S", tmp_path / "tmux"

    def enter(line, awaited):
        run(*tmux, "send-keys", line, "Enter")
        deadline = time.monotonic() + 120
        while not re.search(awaited, screen := run(*tmux, "capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)
        return screen

    command = start(demo_trace, "-q", "-iex", "set height 0")
    run(*tmux, "new", "-d", "-x", "120", "-y", "60", *command, env=ENVIRONMENT)
    try:
        enter("continue", r"SIGSEGV[\s\S]*\(rr\)")
        enter("tui enable", "No Source Available")
        screen = enter("jitsrc", r"returns\.[\s\S]*\(rr\)")
        assert re.search(r"4  emitted .*emit_add_pooled", screen), screen
        assert re.search(r"> +\d+ .*as->bytes\[as->size\+\+\] = byte", screen), screen
        enter("jitsrc -back", "No Source Available")
    finally:
        run(*tmux, "kill-server")

"""A thousand commands in one gdb leave nothing behind."""

import contextlib
import itertools
import os
import re

import pytest
from jits.shared import most_checkpoints
from rig.debugger import GdbError

pytestmark = pytest.mark.heavy

COMMANDS = 1000
# gdb and Python fill small caches of their own.
SLACK_KIB = 256
# The bytes in use: malloc's, and Python's small objects at a typical size. The resident size would
# count what is free but not yet returned.
HEAP = """
import ctypes, gc, sys

class Mallinfo(ctypes.Structure):
    _fields_ = [("words", ctypes.c_size_t * 10)]

mallinfo = ctypes.CDLL(None).mallinfo2
mallinfo.restype = Mallinfo
gc.collect()
words = mallinfo().words
print(words[4] + words[7] + 64 * sys.getallocatedblocks())
"""


def holdings(gdb):
    return {
        "breakpoints": gdb.run("maint info breakpoints"),
        "descriptors": len(os.listdir(f"/proc/{gdb.process.pid}/fd")),
    }


def heap_kib(gdb):
    return int(gdb.run(f"python exec({HEAP!r}, {{}})")) // 1024


def test_a_thousand_commands(recordings, tmp_path):
    recording = recordings.of(["patched_at_each_stage"])
    gdb, answer = recording.first("patched_at_each_stage")
    code = "{:#x},{:#x}".format(*recording.stop.range)
    numbers = itertools.count()

    def one_round():
        """Twenty commands. Every fifth round searches afresh."""
        number = next(numbers)
        gdb.run(f"set jitsrc remember {'on' if number % 5 else 'off'}")
        (tmp_path / "patterns.conf").write_text(f'("f{number // 5}", 0, "g", "0", "0")\n(bad)')
        gdb.run(f"set jitsrc patterns {tmp_path}/patterns.conf")
        gdb.run("set jitsrc remember on")
        created = re.search(r"Breakpoint (\d+)", gdb.run("jitbreak nothing_by_this_name"))
        gdb.run("jitbreak -list")
        gdb.run(f"jitbreak -delete {created[1]}")
        result = gdb.json(answer.command)
        assert result["outcome"] == "emitted"
        for command in ("bt", "jitsrc -hop 1", "jitsrc -back", "jitbt", "info jitsrc stats"):
            gdb.run(command)
        gdb.run(f"jitbt -save {tmp_path}/snapshot{number}")
        gdb.run(f"jitblame {code}")
        gdb.run(f"jitblame -html {tmp_path}/page.html {code}")
        gdb.run("info jitsrc functions")
        for misuse in ("jitsrc 0x10", "jitsrc no_such_name", "jitsrc -hop 99", "jitblame 2,1"):
            with contextlib.suppress(GdbError):
                gdb.run(misuse)
                pytest.fail(f"{misuse} was accepted")
        assert gdb.run("info checkpoints").count("jitsrc") <= most_checkpoints(result)

    untouched = holdings(gdb)
    for _ in range(10):
        one_round()
    settled, memory = holdings(gdb), heap_kib(gdb)
    for _ in range(COMMANDS // 20):
        one_round()
    growth = heap_kib(gdb) - memory
    print(f"{settled['descriptors']=}; gdb grew by {growth} KiB")
    assert holdings(gdb) == settled
    assert settled["breakpoints"] == untouched["breakpoints"]
    assert growth < SLACK_KIB

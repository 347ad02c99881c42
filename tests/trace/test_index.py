"""The trace index, on real recordings. `rr dump` says which event each of a program's marks was."""

import itertools
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from rig import ROOT
from rig.record import compile_program, record, rr

HERE = Path(__file__).parent
MODES = pytest.mark.parametrize(
    "buffered", [False, True], ids=["plain", "buffered"], scope="module"
)


def build(directory, name, compiler=None):
    flags = ["-O1", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64"]
    return compile_program(directory / name, HERE / f"{name}.c", flags=flags, compiler=compiler)


def record_marks(trace, *command, buffered):
    """The words of each line that the program printed, and the (tid, event) of each mark."""
    done = record(trace, *command, buffered=buffered)
    assert done.returncode == 0, done.stderr
    dump = subprocess.check_output([rr(), "dump", trace], text=True, timeout=60)
    found = re.findall(r"global_time:(\d+), event:`SYSCALL: getsid' \(state:ENT.*? tid:(\d+)", dump)
    return [line.split() for line in done.stdout.splitlines()], [(int(t), int(e)) for e, t in found]


def run_ask(trace, questions):
    text = "".join(" ".join(str(int(word)) for word in question) + "\n" for question in questions)
    command = [ROOT / "build/trace/ask", trace]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)


def ask(trace, questions):
    done = run_ask(trace, questions)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def tell(answer):
    """A history in short, oldest first: each stretch's cause, and a + for each writable view."""
    if answer is None:
        return "unmapped"
    words = []
    for stretch in reversed(answer["stretches"]):
        cause = "flush" if stretch["buffered"] else stretch["syscall"] or "-"
        cause = cause.removesuffix("2").removeprefix("pkey_")
        change = "" if stretch["change"] == "views" else stretch["change"] + ":"
        marks = "+" * len(stretch["views"]) + "!" * bool(stretch["foreign_pid"])
        words.append(change + cause + marks)
    return " ".join(words)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory, buffered):
    return play_scenes(tmp_path_factory.mktemp("scenes"), buffered)


def play_scenes(directory, buffered, compiler=None):
    trace = directory / "trace"
    program = build(directory, "scenes", compiler)
    lines, marks = record_marks(trace, program, directory, buffered=buffered)
    questions = [(*mark, address, 0) for (_, address), mark in zip(lines, marks, strict=True)]
    answers = {"trace": trace}
    for (name, _), question, answer in zip(lines, questions, ask(trace, questions), strict=True):
        answers[name] = answer and {**answer, "question": question}
    return answers


# scene: its history, and then what it is with buffering if that is more than "mprotect" -> "flush"
HISTORIES = {
    "bss": ["zeroed:execve+"],
    "text": ["file:execve"],
    "arguments": ["written:execve+"],
    "brk": ["zeroed:brk+"],
    "brk-shrunk": ["unmapped"],
    "grown-stack": ["zeroed:-+"],
    "protected": ["zeroed:mmap+ mprotect"],
    "reopened": ["zeroed:mmap+ mprotect mprotect+ mprotect"],
    "beside-reopened": ["zeroed:mmap+ mprotect"],
    "pkey": ["zeroed:mmap+ mprotect mprotect+", "zeroed:mmap+ flush mprotect+"],
    "unmapped": ["unmapped"],
    "partly-protected": ["zeroed:mmap+ mprotect mprotect+ mprotect mprotect+"],
    "moved": ["zeroed:mmap+ moved:mremap+"],
    "grown": ["zeroed:mremap+"],
    "moved-from": ["unmapped"],
    "aliased": ["zeroed:mmap mprotect+"],
    "removed": ["zeroed:madvise+"],
    "filled-earlier": ["zeroed:mmap+ munmap"],
    "never-filled": ["zeroed:mmap"],
    "private-copy": ["file:mmap"],
    "write-to-file": ["written:write"],
    "punched": ["zeroed:fallocate"],
    "truncated": ["zeroed:ftruncate"],
    "write-then-map": ["written:write", "file:mmap"],
    "pwrite-then-map": ["written:pwrite64", "file:mmap"],
    "segment": ["zeroed:shmat+ shmdt"],
    "private-file": ["file:mmap"],
    "reopened-file": ["file:mmap+ munmap"],
    "rewritten-file": ["file:mmap"],
    "proc-mem": ["written:write"],
    "proc-mem-pwrite": ["written:pwrite64", "zeroed:mmap flush+ flush"],
    "signal-frame": ["written:-+"],
    "above-signal-frame": ["zeroed:execve+"],
    "above-signal-stack": ["zeroed:mmap+"],
    "from-a-later-thread": ["zeroed:mmap+"],
    "forked": ["forked:clone+"],
    "wiped": ["zeroed:clone+"],
    "after-fork": ["zeroed:mmap+"],
    "after-vfork": ["zeroed:mmap+"],
}


def history(scene, buffered):
    plain, *other = HISTORIES[scene]
    return (other or [plain.replace("mprotect", "flush")])[0] if buffered else plain


@MODES
@pytest.mark.parametrize("scene", HISTORIES)
def test_history(scenes, scene, buffered):
    assert tell(scenes[scene]) == history(scene, buffered)


@pytest.mark.heavy
@MODES
def test_histories_on_32_bit_x86(tmp_path, buffered):
    scenes = play_scenes(tmp_path, buffered, "i686-linux-gnu-gcc")
    told = {scene: tell(scenes[scene]).replace("ftruncate64", "ftruncate") for scene in HISTORIES}
    assert told == {scene: history(scene, buffered) for scene in HISTORIES} | {
        "segment": "zeroed:ipc+ ipc",
        "proc-mem-pwrite": "written:pwrite64",  # Here rr does not buffer it.
    }


@MODES
def test_what_a_stretch_says_of_its_cause(scenes, buffered):
    def newest(scene):
        return scenes[scene]["stretches"][0]

    assert newest("private-file")["file"].endswith("/cache")
    assert newest("private-file")["file_offset"] == 4096 + 3
    assert newest("private-copy")["backing"] and not newest("private-file")["backing"]
    assert newest("signal-frame")["writer"] == "the delivery of a signal"
    assert (newest("reopened")["below"], newest("reopened")["above"]) == (16, 4096 - 17)
    assert (newest("write-to-file")["below"], newest("write-to-file")["above"]) == (0, 0)
    parent, child = scenes["bss"]["question"][0], scenes["forked"]["question"][0]
    assert newest("forked")["tid"] == parent and scenes["forked"]["thread"] == child
    assert child in [s["foreign_pid"] for s in scenes["written-by-a-child"]["stretches"]]
    assert scenes["protected"]["end"] - scenes["protected"]["start"] == 3 * 4096
    assert 0 < scenes["bss"]["microseconds"] < scenes["after-vfork"]["microseconds"] < 120e6
    hidden = [stretch["hidden"] for stretch in scenes["proc-mem-pwrite"]["stretches"]]
    assert ("pwrite64" in hidden) == buffered


@pytest.mark.parametrize("buffered", [True], scope="module")
def test_output_in_the_buffer_names_its_call(scenes):
    tid, mark, address, _ = scenes["in-the-buffer"]["question"]
    answers = ask(scenes["trace"], [(tid, event, address, 0) for event in range(mark - 12, mark)])
    named = [answer for answer in answers if answer["buffered_call"] == "read"]
    assert named and named[0]["stretches"][0]["syscall"] == "read"
    assert scenes["bss"]["buffered_call"] is None


def explains(stretches, writer, after, until, through, buffered):
    """Whether a search by these stretches finds a write made in the events (after, until]."""
    last = stretches[-1]
    during = [s for s in stretches if s["begin"] < until and s["end"] > after]
    if writer == "store" or (buffered and writer == "read"):
        return any(through in stretch["views"] for stretch in during)
    if buffered and any(s["hidden"] and s["views"] for s in during) and last["begin"] < until:
        return True
    change, call = {
        "new": ("zeroed", "mmap"),
        "file": ("file", "mmap"),
        "madvise": ("zeroed", "madvise"),
    }.get(writer, ("written", writer))
    return (last["change"], last["syscall"]) == (change, call) and after < last["begin"] < until


@MODES
@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(3, 13))]
)
def test_random_histories_are_never_skipped_or_misnamed(tmp_path, seed, buffered):
    trace = tmp_path / "trace"
    program = [build(tmp_path, "shuffle"), str(seed), tmp_path / "file"]
    lines, marks = record_marks(trace, *program, buffered=buffered)
    questions = [(*marks[int(line[0])], line[1], line[2] != "0") for line in lines]
    assert len({line[3] for line in lines}) == 7
    for line, answer in zip(lines, ask(trace, questions), strict=True):
        _, _, _, writer, epoch, through, *views = line
        stretches = answer["stretches"]
        after, until = marks[int(epoch) - 1][1], marks[int(epoch)][1]
        assert explains(stretches, writer, after, until, int(through), buffered), (line, stretches)
        if not stretches[0]["hidden"]:
            assert sorted(stretches[0]["views"]) == sorted(map(int, views)), (line, stretches)
        for newer, older in itertools.pairwise(stretches):
            if newer["change"] == "views" and not newer["hidden"] and not older["hidden"]:
                assert sorted(newer["views"]) != sorted(older["views"]), (line, stretches)


@pytest.mark.parametrize("buffered", [True], scope="module")
def test_a_trace_that_cannot_be_read_says_why(scenes, tmp_path):
    def failure(name, edit):
        trace = tmp_path / "copy"
        trace.mkdir(exist_ok=True)
        for file in ("version", "events", "data", "mmaps", "tasks"):
            shutil.copyfile(scenes["trace"] / file, trace / file)
        (trace / name).write_bytes(edit((trace / name).read_bytes()))
        done = run_ask(trace, [(1, 1 << 30, 0, 0)])
        assert done.returncode in (0, 3), done.stderr
        return done.stderr

    assert "directory cannot be read: No such" in run_ask(tmp_path / "no", [(1, 1, 0, 0)]).stderr
    assert "not version 85" in failure("version", lambda data: b"86" + data[2:])
    assert "is empty" in failure("events", lambda data: b"")
    rng = random.Random(1)
    for name in ("version", "events", "data", "mmaps", "tasks"):
        assert f"{name} file is damaged" in failure(name, lambda data: data[:20])
        for _ in range(4):
            at = rng.randrange(3, (scenes["trace"] / name).stat().st_size)
            failure(name, lambda data, at=at: data[:at] + b"\xa5" + data[at + 1 :])

"""Where users ask from, what they type, and what they are told when it cannot work."""

import re

import pytest
from jits.check import check_jitsrc
from jits.recording import build
from jits.shared import heavy
from rig.debugger import GdbError, live, replay

builds = pytest.mark.parametrize("flags", ["-O2", pytest.param("-O0", marks=heavy)])


def refusal(gdb, command):
    with pytest.raises(GdbError) as caught:
        gdb.run(command)
    assert "\n" not in str(caught.value).strip() and "Python" not in str(caught.value)
    return str(caught.value)


def crash(gdb):
    assert "SIGSEGV" in gdb.run("continue")


@builds
def test_from_a_crash_in_generated_code_and_again_straight_after(recordings, flags):
    recording = recordings.of(["crashes"], flags)
    [stop] = recording.ledger.stops["crashes"]
    faulting, other = stop.questions
    gdb = recording.open()
    crash(gdb)
    check_jitsrc(gdb.json("jitsrc -json"), faulting)
    assert recording.step() == faulting.steps[-1].note.number
    assert re.search(r"#0 .*put8", gdb.run("backtrace"))
    # The code does not exist yet where the replay now rests.
    check_jitsrc(gdb.json(other.command), other)
    check_jitsrc(gdb.json("jitsrc -json $pc"), faulting)
    gdb.run("jitsrc -back")
    assert gdb.integer("$pc") == faulting.address


@heavy
def test_from_the_very_end_of_a_recording(recordings):
    recording = recordings.of(["crashes"])
    answer = recording.ledger.stops["crashes"][0].questions[0]
    with replay(recording.trace, "-e") as gdb:
        check_jitsrc(gdb.json(answer.command), answer)
        gdb.run("jitsrc -back")
        assert gdb.integer("$pc") == answer.address


@builds
def test_from_an_event_after_the_emitter_ran(recordings, flags):
    recording = recordings.of(["patched_at_each_stage", "mapped_file"], flags)
    answer = recording.ledger.stops["patched_at_each_stage"][0].questions[0]
    event = re.search(r"\d+", recording.first("mapped_file")[0].run("when"))[0]
    with replay(recording.trace, "-g", event) as gdb:
        before = gdb.run("when"), gdb.run("info registers")
        check_jitsrc(gdb.json(answer.command), answer)
        gdb.run("jitsrc -back")
        assert (gdb.run("when"), gdb.run("info registers")) == before


@builds
def test_in_an_outer_jit_frame_it_is_the_call(recordings, flags):
    gdb, answer = recordings.of(["calls_back"], flags).first("calls_back")
    returns_to = answer.address + answer.size
    while gdb.integer("$pc") != returns_to:
        gdb.run("up")
    check_jitsrc(gdb.json("jitsrc -json"), answer)
    gdb.run("jitsrc -back")
    assert gdb.integer("$pc") == returns_to


@pytest.mark.parametrize(
    "form",
    ["{:#x}:", "*{:#x}", "current->entry"]
    + [pytest.param(f, marks=heavy) for f in ("{:d}", "0X{:X}", "-- {:#x}", "(char *) {:#x} + 0")],
)
def test_ways_to_name_an_address(recordings, form):
    gdb, answer = recordings.of(["neighbours"]).first("neighbours")
    check_jitsrc(gdb.json(f"jitsrc -json {form.format(answer.address)}"), answer)
    gdb.run("jitsrc -back")


def test_the_text_names_each_hop_and_json_is_alone(recordings):
    gdb, answer = recordings.of(["neighbours"]).first("neighbours")
    text = gdb.run(f"jitsrc {answer.address:#x}")
    for step in answer.steps:
        assert re.search(rf"{step.note.function} \(\S+:{step.note.line}\)", text)
    assert "jitsrc -back" in text
    assert len(gdb.run(answer.command).splitlines()) == 1
    gdb.run("jitsrc -back")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("jitsrc no_such_name", "no_such_name"),
        ("jitsrc 1 +", "syntax|expression"),
        ("jitsrc 0x10", "0x10"),
        ("jitsrc -byte 0xfffffffffffffff8", "0xfffffffffffffff8"),
        ("jitsrc -hop 99", "hop"),
        ("jitsrc -hop first", "hop"),
        ("jitsrc -wide $pc", "-wide"),
        ("jitblame 0x10,+16", "0x10"),
        ("jitblame $pc,$pc-4", "(?i)end|empty"),
        ("jitblame no_such_name", "no_such_name"),
    ],
)
def test_misuse_is_one_line_and_moves_nothing(recordings, command, cause):
    recording = recordings.of(["neighbours"])
    gdb, _ = recording.first("neighbours")
    assert re.search(cause, refusal(gdb, command))
    assert not recording.moved()


def test_without_a_process_or_a_recording_it_says_what_to_do():
    with live(build(), "neighbours") as gdb:
        assert "-byte" in gdb.run("help jitsrc")
        for command in ("jitsrc", "jitsrc main", "jitblame main,+8"):
            assert "rr replay" in refusal(gdb, command)
        assert refusal(gdb, "jitsrc -back")
        gdb.run("break stopped")
        gdb.run("run")
        for command in ("jitsrc current->entry", "jitblame current->entry,+8"):
            assert "rr record" in refusal(gdb, command)

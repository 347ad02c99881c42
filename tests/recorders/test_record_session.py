"""jitsrc among the other things that a user does with `record full`."""

import re

import pytest
from jits.check import check_jitsrc
from jits.record_full import RecordFull
from jits.shared import heavy
from rig.debugger import GdbError

CASE = "buffer_unmapped"


@pytest.fixture(params=["x86-64", pytest.param("x86-64-gdb-newest", marks=heavy)])
def begin(request, tmp_path):
    """Gives a case's recording, and a gdb that has yet to record it."""
    opened = []

    def begin(case=CASE):
        opened.append(RecordFull(tmp_path, request.param, "-O2", [case]))
        gdb = opened[-1].open()
        gdb.run("tbreak run_case")
        gdb.run("continue")
        return opened[-1], gdb, opened[-1].ledger.stops[case][0].questions[0]

    yield begin
    opened[-1].close()


def record_to_the_stop(gdb):
    gdb.run("record full")
    gdb.run("tbreak stopped")
    gdb.run("continue")


def number(gdb):
    """gdb's own for where it is; None at the end of the log."""
    found = re.search(r"Current instruction number is (\d+)", gdb.run("info record"))
    return found and int(found[1])


def test_hops_are_gdbs_own_instructions_and_the_program_goes_on_unharmed(begin):
    recording, gdb, answer = begin()
    record_to_the_stop(gdb)
    gdb.run("break begin")
    before = gdb.run("info breakpoints"), gdb.run("show may-call-functions")
    result = gdb.json(answer.command)
    for index, (hop, step) in enumerate(zip(result["hops"], answer.steps, strict=True), 1):
        gdb.run(f"jitsrc -hop {index}")
        assert (number(gdb), gdb.integer("$pc")) == (hop["event"], int(hop["stack"][0]["pc"], 16))
        assert recording.step() == step.note.number
    gdb.run("jitsrc -back")
    assert number(gdb) is None
    assert (gdb.run("info breakpoints"), gdb.run("show may-call-functions")) == before
    gdb.run("delete")
    gdb.run("record stop")
    assert "exited normally" in gdb.run("continue")


def test_the_users_radix_does_not_change_where_it_lands(begin):
    _, gdb, answer = begin()
    record_to_the_stop(gdb)
    gdb.run("set input-radix 16")
    assert gdb.json(answer.command)["hops"][-1]["event"] == number(gdb)


def test_a_first_question_from_inside_the_log(begin):
    _, gdb, answer = begin()
    record_to_the_stop(gdb)
    gdb.run("tbreak unmap")
    gdb.run("reverse-continue")
    asked_at = number(gdb)
    check_jitsrc(gdb.json(answer.command), answer)
    gdb.run("jitsrc -back")
    assert number(gdb) == asked_at
    gdb.run("tbreak install")
    gdb.run("reverse-continue")
    assert gdb.json(f"jitsrc -json {answer.address:#x}")["outcome"] == "unwritten"


def test_bytes_from_before_the_recording_are_not_called_unwritten(begin):
    _, gdb, answer = begin()
    gdb.run("tbreak install")
    gdb.run("continue")
    record_to_the_stop(gdb)
    for address, kinds in ((answer.address, ["copy"]), (answer.address + 1000, [])):
        result = gdb.json(f"jitsrc -json -byte {address:#x}")
        assert (result["outcome"], [hop["kind"] for hop in result["hops"]]) == ("lost", kinds)
        assert "before `record full` began" in result["reason"]


def test_a_log_that_has_dropped_its_start(begin):
    _, gdb, answer = begin()
    gdb.run("set record full stop-at-limit off")
    gdb.run("set record full insn-number-max 100")
    record_to_the_stop(gdb)
    result = gdb.json(answer.command)
    assert (result["outcome"], result["hops"]) == ("lost", [])


def test_the_store_is_the_first_instruction_of_the_log(begin):
    recording, gdb, answer = begin()
    record_to_the_stop(gdb)
    store = gdb.json(answer.command)["hops"][-1]["stack"][0]["pc"]
    gdb = recording.open()
    gdb.run(f"tbreak *{store} if ledger_step == {answer.steps[-1].note.number}")
    gdb.run("continue")
    gdb.run("record full")
    gdb.run("stepi 3")
    result = gdb.json(f"jitsrc -json -byte {answer.steps[-1].address:#x}")
    assert [hop["stack"][0]["pc"] for hop in result["hops"]] == [store]
    assert gdb.integer("$pc") == int(store, 16)
    gdb.run("jitsrc -back")
    assert number(gdb) is None


def test_a_new_log_of_the_same_length_is_read_afresh(begin):
    recording, gdb, _ = begin("twice_alike")
    gdb.run("tbreak stopped")
    gdb.run("continue")
    lengths = set()
    for stop in recording.ledger.stops["twice_alike"][1:]:
        record_to_the_stop(gdb)
        lengths.add(gdb.run("info record"))
        check_jitsrc(gdb.json(stop.questions[0].command), stop.questions[0])
        gdb.run("jitsrc -back")
        gdb.run("record stop")
    assert len(lengths) == 1


def test_a_write_that_the_log_lacks_is_not_credited_to_an_earlier_store(begin):
    _, gdb, answer = begin("nop_to_jump")
    record_to_the_stop(gdb)
    with open(f"/proc/{pid(gdb)}/mem", "r+b", 0) as memory:
        memory.seek(answer.address)
        memory.write(b"\xe8")
    result = gdb.json(answer.command)
    assert result["outcome"] == "lost" and "could not be watched" in result["reason"]


def pid(gdb):
    return int(gdb.run("python print(gdb.selected_inferior().pid)"))


def test_ctrl_c_while_gdb_moves_keeps_its_log_whole(begin):
    _, gdb, answer = begin()
    record_to_the_stop(gdb)
    gdb.run("set jitsrc remember off")
    move = f"record goto {gdb.json(answer.command)['hops'][-1]['event']:#x}"
    gdb.run("jitsrc -back")
    # The signal comes once, as gdb sets out for the emitter.
    interrupter = f"""
import os, signal
def interrupting(line, *arguments, execute=gdb.execute, **options):
    if line == {move!r}:
        gdb.execute = execute
        os.kill(os.getpid(), signal.SIGINT)
    return execute(line, *arguments, **options)
gdb.execute = interrupting
"""
    gdb.run(f"python exec({interrupter!r})")
    result = gdb.json(answer.command)
    assert (result["outcome"], result["hops"][0]["kind"]) == ("interrupted", "copy")
    assert number(gdb) == result["hops"][-1]["event"]
    gdb.run("jitsrc -back")
    check_jitsrc(gdb.json(answer.command), answer)


def test_misuse(begin):
    _, gdb, _ = begin()
    with pytest.raises(GdbError, match="record full"):
        gdb.run("jitsrc")
    gdb.run("record full")
    with pytest.raises(GdbError, match="Nothing has been recorded"):
        gdb.run("jitsrc")
    gdb.run("stepi")
    with pytest.raises(GdbError, match="Cannot call functions"):
        gdb.run("jitsrc unknown(1)")
    assert "Log contains 1 " in gdb.run("info record")

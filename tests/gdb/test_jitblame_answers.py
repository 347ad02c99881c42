"""jitblame's ranges, and its agreement with jitsrc. test_jitsrc_answers.py has its hard cases."""

import json
import re
from pathlib import Path

import pytest
from jits.check import Wrong, check_blamed
from jits.shared import heavy
from rig.debugger import GdbError

CASES = ["neighbours", "data_among_code", "style:backward_wide", "several_threads", "label_chain"]
LONG = [
    "patcher_found_late",
    "patch_hidden_by_another",
    "patcher_busy_elsewhere",
    "one_emitted_again",
    "installed_twice",
    "patched_by_generated_code",
    "one_emitted_again_unseen",
]
INSTALLED = ["copy:bytes", "copy:helper", "copy:rep_movsb", "copy:words64", "relocated"]


def check_function(result, stop):
    assert (int(result["start"], 16), int(result["end"], 16)) == stop.range
    for line, answer in zip(result["instructions"], stop.listed, strict=True):
        assert int(line["address"], 16) == answer.address
        check_blamed(line, answer)


@pytest.mark.parametrize(
    "form",
    ["{start:#x},+{size}", "current->entry + 5"]
    + [
        pytest.param(form, marks=heavy)
        for form in ("{start:#x}, {end:#x}", "current->entry,current->entry + {size}", "{start}")
    ],
)
def test_ways_to_give_the_range(recordings, form):
    recording = recordings.of(CASES)
    gdb, _ = recording.first("neighbours")
    start, end = recording.stop.range
    argument = form.format(start=start, end=end, size=end - start)
    check_function(gdb.json(f"jitblame -json {argument}"), recording.stop)


def test_the_replay_is_left_where_it_was(recordings):
    recording = recordings.of(CASES)
    gdb, _ = recording.first("neighbours")
    gdb.run("up")
    where = ("when", "when-ticks", "frame", "info registers")
    before = list(map(gdb.run, where))
    text = gdb.run("jitblame current->entry")
    assert list(map(gdb.run, where)) == before
    assert all(f"{answer.address:x}" in text for answer in recording.stop.listed)
    assert re.search(r"jmp.*compile", text)
    gdb.run("down")


@pytest.mark.parametrize("case", CASES[1:])
def test_every_instruction(recordings, case):
    recordings.of(CASES).check(case, questions=0, blame=True)


def test_a_long_function_is_taken_in_batches(recordings):
    recording = recordings.of(CASES)
    gdb, _ = recording.first("label_chain")
    blaming = "__import__('importlib').import_module('jitsrc_gdb.session.search.blaming')"
    gdb.run(f"python {blaming}.BATCH = 4")
    assert len(recording.stop.listed) > 4
    recording.check("label_chain", questions=0, blame=True)
    recording.close()


def test_the_page_and_the_json_come_from_one_search(recordings, tmp_path):
    gdb, answer = recordings.of(CASES).first("label_chain")
    page = tmp_path / "a page.html"
    result = gdb.json(f"jitblame -json -html '{page}' {answer.address:#x}")
    assert result["exact"]
    assert all(line["address"] in page.read_text() for line in result["instructions"])


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("{start:#x},{start:#x}", "is empty"),
        ("{start:#x},+-4", "is empty"),
        ("{start:#x},", "lacks a bound"),
        ("{start:#x},+nothing", "give a length"),
        ("{start:#x},+1L<<40", "MiB at most"),
        ("$sp,+1<<21", "not mapped"),
        ("8,16", "not mapped"),
        ("no_such_function", "No symbol"),
        ("-html /no/such/directory/page.html {start:#x}", "Cannot write"),
    ],
)
def test_misuse_names_its_cause(recordings, argument, cause):
    recording = recordings.of(CASES)
    gdb, _ = recording.first("label_chain")
    argument = argument.format(start=recording.stop.range[0])
    with pytest.raises(GdbError, match=cause):
        gdb.run(f"jitblame {argument}")
    assert not recording.moved()


@heavy
@pytest.mark.parametrize("case", LONG[:-1])
def test_stores_that_an_unaudited_survey_could_miss(recordings, case):
    recordings.of(LONG).check(case, blame=True)


@heavy
def test_what_only_an_audit_can_see_is_owned_up_to(recordings):
    recording = recordings.of(LONG)
    gdb, answer = recording.first(LONG[-1])
    bounds = "{:#x},{:#x}".format(*recording.stop.range)
    hasty = gdb.json(f"jitblame -json {bounds}")
    assert not hasty["exact"]
    with pytest.raises(Wrong):
        check_function(hasty, recording.stop)
    recording.ask(answer)  # jitsrc must not remember that.
    audited = gdb.json(f"jitblame -json -exact {bounds}")
    assert audited["exact"]
    check_function(audited, recording.stop)


@heavy
@pytest.mark.parametrize("case", INSTALLED)
def test_the_bounds_are_those_of_the_copy(recordings, case):
    recording = recordings.of(INSTALLED)
    gdb, answer = recording.first(case)
    check_function(gdb.json(f"jitblame -json {answer.address:#x}"), recording.stop)


@heavy
def test_code_with_no_name_and_no_copy_needs_a_range(recordings):
    gdb, answer = recordings.of(CASES).first("style:backward_wide")
    with pytest.raises(GdbError, match="give START,END"):
        gdb.run(f"jitblame {answer.address:#x}")


@heavy
def test_while_resting_at_a_hop_it_is_about_the_first_moment(recordings):
    recording = recordings.of(CASES)
    gdb, answer = recording.first("neighbours")
    gdb.json(answer.command)
    check_function(gdb.json(f"jitblame -json {answer.address:#x}"), recording.stop)
    assert recording.step() == answer.steps[-1].note.number
    gdb.run("jitsrc -back")
    assert not recording.moved()


@heavy
def test_with_no_range_it_is_the_function_around_the_pc(recordings):
    recording = recordings.of(["crashes"])
    gdb = recording.open()
    assert "SIGSEGV" in gdb.run("continue")
    check_function(gdb.json("jitblame -json"), recording.ledger.stops["crashes"][0])


@heavy
def test_a_perf_map_gives_the_name_and_the_bounds(recordings):
    recording = recordings.of(["in_perf_map"])
    gdb, answer = recording.first("in_perf_map")
    try:
        for argument in ("hot_loop", hex(answer.address)):
            check_function(gdb.json(f"jitblame -json {argument}"), recording.stop)
    finally:
        Path(f"/tmp/perf-{recording.stop.thread}.map").unlink()


@heavy
@pytest.mark.parametrize("index", ["on", "off"])
@pytest.mark.parametrize("remember", ["on", "off"])
def test_jitsrc_agrees_on_every_instruction(recordings, index, remember):
    cases = ["mixed:1", "mixed:2", "mixed:5", "mixed:9", "opened_again", "same_bytes_again"]
    recording = recordings.of(cases)
    gdb = recording.open()
    gdb.run(f"set jitsrc index {index}")
    gdb.run(f"set jitsrc remember {remember}")
    for stop in (stop for case in cases for stop in recording.ledger.stops[case]):
        assert recording.go(stop) is gdb
        hops = [recording.ask(answer)["hops"] for answer in stop.listed]
        for line, its in zip(recording.blame(stop).values(), hops, strict=True):
            emitters = [hop["stack"] for hop in its if hop["kind"] == "emit"]
            patches = [hop["stack"] for hop in its if hop["kind"] == "patch"]
            assert [line["emitter"]] == (emitters or [None])
            assert sorted(line["patches"], key=json.dumps) == sorted(patches, key=json.dumps)

"""jitsrc and jitblame against what each small JIT says that it did."""

import contextlib
import re

import pytest
from jits.check import Lost, check_jitsrc
from jits.recording import SOURCES, recipes
from jits.shared import each, heavy

ALL = recipes()
QUICK = [recipe for recipe in ALL if recipe.quick]
WITH_SYSTEM_CALLS = [r for r in ALL if r.group in ("kernel", "views", "threads", "protected")]
CONTAINERS = re.findall(r"^CASE\((\w+)", (SOURCES / "containers.cc").read_text(), re.M)


def check(recording, recipe, **options):
    assert recording.ledger.stops[recipe.case][0].questions[0].shape == recipe.shape
    recording.check(recipe.case, **options)


@each(QUICK)
def test_one_question(recordings, recipe):
    check(recordings.with_recipe(recipe, "-O2", quick=True), recipe, questions=1)


@heavy
@each(ALL)
def test_optimised(recordings, recipe):
    check(recordings.with_recipe(recipe, "-O2"), recipe, blame=True)


@heavy
@each(ALL)
def test_unoptimised(recordings, recipe):
    check(recordings.with_recipe(recipe, "-O0"), recipe, questions=1, blame=True)


@heavy
@each(WITH_SYSTEM_CALLS)
def test_with_system_calls_buffered(recordings, recipe):
    check(recordings.with_recipe(recipe, "-O2", buffered=True), recipe, questions=1)


@heavy
@pytest.mark.parametrize(
    "case", ["written_when_mapped", "written_before_output", "written_long_after"]
)
@pytest.mark.parametrize("questions", [0, None], ids=["jitblame first", "jitsrc first"])
def test_code_that_stayed_writable_for_seconds(recordings, case, questions):
    recording = recordings.of([case])
    recording.open()
    recording.check(case, questions=questions, blame=True)


@heavy
def test_running_back_from_before_libc_was_loaded(recordings):
    recordings.of(["announced_after_rep_movsb"]).check("announced_after_rep_movsb")


@heavy
@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_a_forked_child(recordings, flags):
    recordings.of(["forked_child"], flags, in_child=True).check("forked_child", blame=True)


@heavy
@pytest.mark.parametrize("case", CONTAINERS)
@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_standard_containers(recordings, flags, case):
    recordings.of(CONTAINERS, flags, ["containers.cc"]).check(case, blame=True)


@pytest.mark.parametrize("flags", ["-O2 -s", pytest.param("-O0 -s", marks=heavy)])
def test_a_stripped_program(recordings, flags):
    cases = ["copy:helper", "patch:word_before"]
    recording = recordings.of(cases, flags)
    for case in cases:
        gdb, answer = recording.first(case)
        result = gdb.json(answer.command)
        assert [result["outcome"], *(hop["kind"] for hop in result["hops"])] == answer.shape
        assert recording.step() == answer.steps[-1].note.number
        innermost = result["hops"][-1]["stack"][0]
        assert innermost["line"] is None and int(innermost["pc"], 16) == gdb.integer("$pc")
        gdb.run("jitsrc -back")


@heavy
@pytest.mark.parametrize(
    ("case", "outcomes"),
    [("discarded", ("kernel", "unwritten")), ("overwritten_by_child", ("lost",))],
)
def test_a_store_that_was_undone_from_outside_is_not_the_answer(recordings, case, outcomes):
    gdb, answer = recordings.of([case]).first(case)
    assert gdb.json(answer.command)["outcome"] in outcomes


@heavy
def test_code_from_before_the_fork_is_traced_into_the_parent_or_lost(recordings):
    recording = recordings.of(["emitted_before_fork"], in_child=True)
    gdb, answer = recording.first("emitted_before_fork")
    with contextlib.suppress(Lost):
        check_jitsrc(gdb.json(answer.command), answer)

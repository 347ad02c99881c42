"""jitsrc and jitblame against what each small JIT says that it did."""

import pytest
from jits.recording import recipes
from jits.shared import each, heavy

ALL = recipes()
QUICK = [recipe for recipe in ALL if recipe.quick]
WITH_SYSTEM_CALLS = [recipe for recipe in ALL if recipe.group in ("kernel", "views", "threads")]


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
@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_a_forked_child(recordings, flags):
    recordings.of(["forked_child"], flags, in_child=True).check("forked_child", blame=True)

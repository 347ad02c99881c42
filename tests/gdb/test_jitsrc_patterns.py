"""Patterns at work in a search."""

import ast
import re

import pytest
from jits.shared import heavy

CASES = ["keyed", "keyed_with_calls", "rewritten_whole", "copy:memcpy"]
KEYED = '("keyed_copy", 0, "keyed_copy", "from", "to"),\n'
builds = pytest.mark.parametrize("flags", ["-O2", pytest.param("-O0", marks=heavy)])


@pytest.fixture
def conf(tmp_path):
    path = tmp_path / "my patterns.conf"
    path.write_text("")
    return path


def start(recording, case, conf):
    gdb, answer = recording.first(case)
    gdb.run(f"set jitsrc patterns {conf}")
    return gdb, answer


@pytest.mark.parametrize("case", ["keyed", pytest.param("keyed_with_calls", marks=heavy)])
@builds
def test_a_keyed_copy_is_lost_until_one_line_is_added(recordings, conf, flags, case):
    recording = recordings.of(CASES, flags)
    gdb, answer = start(recording, case, conf)
    result = gdb.json(answer.command)
    assert result["outcome"] == "lost"
    assert all(hop["kind"] != "emit" for hop in result["hops"])
    offered = ast.literal_eval(re.search(r'\(".*"\)', result["reason"])[0])
    assert len(offered) == 5 and "keyed_copy" in offered[2]
    gdb.run("jitsrc -back")

    conf.write_text(f"# Edits count at once.\n{(*offered[:3], 'from', 'to')}\n")
    assert recording.ask(answer)["hops"][0]["by"] == f"pattern {conf}:2"


@heavy
def test_jitblame_follows_a_pattern(recordings, conf):
    recording = recordings.of(CASES)
    conf.write_text(KEYED)
    start(recording, "keyed", conf)
    recording.check("keyed", questions=0, blame=True)


@heavy
def test_a_bad_entry_is_reported_and_the_next_still_works(recordings, conf):
    recording = recordings.of(CASES)
    conf.write_text('("(", 0, "f", "a", "b"),\n' + KEYED)
    _, answer = start(recording, "keyed", conf)
    result = recording.ask(answer)
    assert result["hops"][0]["by"] == f"pattern {conf}:2"
    assert any(f"{conf}:1: " in warning for warning in result["warnings"])


@heavy
@builds
def test_a_pattern_can_call_a_write_a_patch(recordings, conf, flags):
    recording = recordings.of(CASES, flags)
    conf.write_text('("emit", 1, "rewrite_site", "0", "0")\n')
    _, answer = start(recording, "rewritten_whole", conf)
    recording.ask(answer)


@pytest.mark.parametrize(
    "source", ["a.base + 1", *(pytest.param(s, marks=heavy) for s in ("no_such_name", "16"))]
)
def test_a_pattern_that_does_not_hold_is_reported_and_the_copy_decoded(recordings, conf, source):
    recording = recordings.of(CASES)
    # The routine is called from move_memcpy, which is called from the case.
    conf.write_text(f'(".*", 2, "copy", "{source}", "code")\n')
    _, answer = start(recording, "copy:memcpy", conf)
    result = recording.ask(answer)
    assert result["hops"][0]["by"] == "decoder"
    assert any(f"{conf}:1" in warning for warning in result["warnings"])


def ask_spidermonkey(recordings, flags):
    recording = recordings.of(["spidermonkey"], flags, ["spidermonkey.cc"])
    _, answer = recording.first("spidermonkey")
    hops = recording.ask(answer)["hops"]
    return [re.fullmatch(r"pattern .*patterns\.conf:(\d+)", hop["by"]) for hop in hops[:2]]


def test_both_bundled_patterns_match_a_debug_spidermonkey(recordings):
    first, second = ask_spidermonkey(recordings, "-O0")
    assert first and second and first[1] != second[1]


@heavy
def test_an_optimised_spidermonkey_is_followed_even_where_a_pattern_fails(recordings):
    assert ask_spidermonkey(recordings, "-O2")[0]

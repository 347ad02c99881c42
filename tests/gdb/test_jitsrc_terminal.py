"""Ctrl-C and progress, through a terminal."""

import json
import re
import time
from contextlib import contextmanager

import pytest
from jits.check import check_jitsrc, passes_through
from jits.terminal import PROMPT, Terminal

pytestmark = pytest.mark.heavy

# One search that is a single long run backwards, and one that is thousands of short ones.
LONG_RUN, MANY_HOPS = "long_ago:6", "patched_often"
# A time-out, with room for a busy machine. The outcome shows that the search was cut short.
PATIENCE = 20


@contextmanager
def at_the_stop(recordings, case):
    recording = recordings.of([case])
    with Terminal(recording.trace) as terminal:
        terminal.run("tbreak stopped")
        terminal.run("continue")
        yield terminal, recording.ledger.stops[case][0]


def interrupt(terminal, command, presses=1, after=3):
    """Returns what was printed before Ctrl-C, and after it."""
    terminal.type(command + "\n")
    before = terminal.read(after)
    assert not before.endswith(PROMPT), f"it was over too soon: {before}"
    for _ in range(presses):
        terminal.type("\x03")
        time.sleep(0.02)
    printed = terminal.read_prompt(PATIENCE) + terminal.read(0.5, until="\0")
    return before.partition("\n")[2], printed


def as_json(printed):
    return json.loads(re.search(r'\{".*\}', printed)[0])


def leftovers(terminal):
    listing = terminal.run("maint info breakpoints")
    watchpoints = [line for line in listing.splitlines() if "watchpoint" in line]
    return watchpoints, terminal.run("info breakpoints"), terminal.run("show exec-direction")


@pytest.mark.parametrize("case", [LONG_RUN, MANY_HOPS])
def test_ctrl_c_keeps_the_hops_so_far_and_leaves_nothing_behind(recordings, case):
    with at_the_stop(recordings, case) as (terminal, stop):
        answer, other = stop.questions[0], stop.listed[0]
        terminal.run("break begin")
        before = leftovers(terminal)
        silence, printed = interrupt(terminal, answer.command)
        assert not silence.strip(), "-json shows no progress"
        result = as_json(printed)
        assert result["outcome"] == "interrupted"
        # The long run may not have reached its first hop.
        assert (case == MANY_HOPS) <= len(result["hops"]) < len(answer.steps)
        for hop, step in zip(result["hops"], answer.steps, strict=False):
            assert hop["kind"] == step.note.kind and passes_through(hop["stack"], step.note)
        assert leftovers(terminal) == before
        if result["hops"]:
            last = answer.steps[len(result["hops"]) - 1]
            assert terminal.run("output ledger_step") == str(last.note.number)
            terminal.run("jitsrc -back")
        assert terminal.run(f"output $pc == {stop.pc}") == "1"
        if case == LONG_RUN:
            check_jitsrc(as_json(terminal.run(other.command)), other)


def test_more_presses_leave_nothing_behind_either(recordings):
    # Each press makes the terminal discard output, so the answer may be in pieces.
    with at_the_stop(recordings, MANY_HOPS) as (terminal, stop):
        terminal.run("break begin")
        before = leftovers(terminal)
        interrupt(terminal, stop.questions[0].command, presses=3)
        assert leftovers(terminal) == before
        terminal.run("jitsrc -back")
        assert terminal.run(f"output $pc == {stop.pc}") == "1"


def test_a_long_search_shows_progress(recordings):
    with at_the_stop(recordings, MANY_HOPS) as (terminal, stop):
        progress, printed = interrupt(terminal, f"jitsrc {stop.questions[0].address:#x}", after=4)
        assert progress.strip() and "nterrupted" in printed


def test_ctrl_c_in_jitblame_leaves_the_replay_where_it_was(recordings):
    with at_the_stop(recordings, LONG_RUN) as (terminal, stop):
        before = leftovers(terminal)
        interrupt(terminal, "jitblame {:#x},{:#x}".format(*stop.range))
        assert leftovers(terminal) == before
        assert terminal.run(f"output $pc == {stop.pc}") == "1"

"""A search leaves the user's session as it was, and lands where it says."""

import re
from dataclasses import replace

import pytest
from jits.check import check_jitsrc
from jits.shared import heavy, most_checkpoints

CASES = ["patched_at_each_stage", "copy:bytes", "copy:rep_movsb", "several_threads"]
STATE = ["info breakpoints", "info display", "info signals", "show values", "frame"]


@pytest.fixture
def recording(recordings):
    """With a gdb of its own, since these tests change settings."""
    shared = recordings.of(CASES)
    yield shared
    shared.close()


def settings_of(gdb):
    """Less the convenience variables, which `show` lists too."""
    return re.sub(r"(?s)\nconvenience: .*?\n(?=[a-z])", "", gdb.run("show"))


def state(gdb):
    return [
        *map(gdb.run, STATE),
        settings_of(gdb),
        gdb.run("output $bpnum"),
        gdb.run("output $hooked"),
    ]


def moment(gdb):
    thread = "python print(gdb.selected_thread().ptid)"
    return [gdb.run(command) for command in ("when", "when-ticks", thread, "info registers")]


def test_breakpoints_displays_and_hooks_are_neither_run_nor_changed(recording, tmp_path):
    gdb, answer = recording.first("patched_at_each_stage")
    script = tmp_path / "user.gdb"
    script.write_text(f"""
        set $hooked = 0
        define hook-stop
          set $hooked++
        end
        break begin
        commands
          set $hooked++
          continue
        end
        break install if ledger_stops > 1000
        tbreak end
        break filler
        ignore $bpnum 5
        break tick
        disable $bpnum
        dprintf protect,"protecting\\n"
        watch -l *(int *) {answer.address + 2:#x}
        watch ledger_step
        display ledger_step
        print 42
        up
    """)
    gdb.run(f"source {script}")
    before = state(gdb)
    printed = gdb.run(answer.command)
    assert len(printed.splitlines()) == 1, printed
    check_jitsrc(gdb.json(answer.command), answer)
    gdb.run("jitsrc -hop 2")
    gdb.run("jitsrc -back")
    assert state(gdb) == before
    gdb.json("jitblame -json {:#x},{:#x}".format(*recording.stop.range))
    assert state(gdb) == before
    gdb.run("when")  # Reading $_siginfo has started a diversion, which this ends.
    assert re.search("Breakpoint|atchpoint", gdb.run("reverse-continue"))


AWKWARD = [
    [
        "exec-direction reverse",
        "scheduler-locking on",
        "backtrace limit 100",
        "radix 16",
        "language rust",
    ],
    ["backtrace limit 2", "print address off", "disassembly-flavor intel", "width 20"],
    ["can-use-hw-watchpoints 0", "breakpoint always-inserted on", "confirm on", "verbose on"],
]


@heavy
@pytest.mark.parametrize("settings", AWKWARD, ids=lambda settings: settings[0].split()[0])
def test_settings_neither_derail_it_nor_change(recording, settings):
    gdb, answer = recording.first("several_threads")
    for setting in settings:
        gdb.run(f"set {setting}")
    gdb.run("break begin")
    before = settings_of(gdb)
    check_jitsrc(gdb.json(answer.command), answer)
    gdb.run("jitsrc -back")
    assert settings_of(gdb) == before
    gdb.run("set exec-direction forward")
    gdb.run("set scheduler-locking off")
    gdb.run("when")  # Reading $_siginfo has started a diversion, which this ends.
    assert "Breakpoint" in gdb.run("reverse-continue")


@heavy
def test_the_users_watchpoints_may_hold_every_debug_register(recording):
    gdb, answer = recording.first("patched_at_each_stage")
    for word in range(4):
        gdb.run(f"awatch -l *(long *) {(answer.address & ~7) + 1024 + 8 * word:#x}")
    recording.ask(answer)


@pytest.mark.parametrize("case", [CASES[0], pytest.param("several_threads", marks=heavy)])
def test_hop_and_back_land_on_the_very_moment(recording, case):
    gdb, answer = recording.first(case)
    asked = moment(gdb)
    hops = gdb.json(answer.command)["hops"]
    emitted = moment(gdb)
    for number in (1, 3, 2, len(hops)):
        gdb.run(f"jitsrc -hop {number}")
        note = answer.steps[number - 1].note
        assert (recording.step(), recording.thread()) == (note.number, note.thread)
        assert gdb.integer("$pc") == int(hops[number - 1]["stack"][0]["pc"], 16)
    assert moment(gdb) == emitted
    gdb.run("jitsrc -back")
    assert moment(gdb) == asked
    assert gdb.json(answer.command)["hops"] == hops


@heavy
def test_a_hop_in_a_loop_is_the_turn_that_stores_the_byte(recording):
    gdb, answer = recording.first("copy:bytes")
    byte = f"*(unsigned char *) {answer.address:#x}"
    value = gdb.integer(byte)
    gdb.json(answer.command)
    gdb.run("jitsrc -hop 1")
    assert gdb.integer(byte) == 0
    gdb.run("stepi")
    assert gdb.integer(byte) == value


@heavy
@pytest.mark.parametrize("case", ["copy:bytes", "copy:rep_movsb"])
def test_asking_from_the_middle_of_a_copy(recording, case):
    gdb, answer = recording.first(case)
    gdb.run(f"watch -l *(char *) {answer.address + 22:#x}")
    gdb.run("reverse-continue")
    gdb.run("delete")
    asked = moment(gdb)
    check_jitsrc(gdb.json(answer.command), answer)
    gdb.run("jitsrc -back")
    assert moment(gdb) == asked


def test_at_a_hop_a_question_is_about_the_first_moment_unless_it_says_here(recording):
    gdb, answer = recording.first("patched_at_each_stage")
    first = gdb.run(f"jitsrc {answer.address:#x}")
    gdb.run("jitsrc -hop 1")
    again = gdb.run(f"jitsrc {answer.address:#x}")
    assert set(again.splitlines()) > set(first.splitlines()), "it should say when it asked"
    gdb.run("jitsrc -hop 1")
    check_jitsrc(gdb.json(f"jitsrc -json -here {answer.address:#x}"), answer_at_hop(answer))


@heavy
def test_once_the_user_moves_a_question_is_about_the_new_moment(recording):
    gdb, answer = recording.first("patched_at_each_stage")
    gdb.json(answer.command)
    gdb.run("jitsrc -hop 1")
    gdb.run("reverse-stepi")
    check_jitsrc(gdb.json(answer.command), answer_at_hop(answer))


def answer_at_hop(answer):
    """The answer just before its newest patch."""
    return replace(answer, steps=answer.steps[1:])


@heavy
def test_another_threads_store_is_found_after_going_back_and_forth(recording):
    # rr then reports reverse stops for one thread only, unless told otherwise.
    gdb, answer = recording.first("several_threads")
    gdb.run("reverse-stepi")
    gdb.run("stepi")
    recording.ask(answer)


@heavy
def test_checkpoints_do_not_pile_up_and_the_users_own_survive(recording):
    gdb, answer = recording.first("patched_at_each_stage")
    mine = re.search(r"\d+", gdb.run("checkpoint"))[0]
    gdb.run("set jitsrc remember off")
    for _ in range(10):
        result = gdb.json(answer.command)
        assert gdb.run("info checkpoints").count("jitsrc") <= most_checkpoints(result)
    gdb.run(f"restart {mine}")
    assert not recording.moved()


@heavy
def test_the_user_may_delete_our_checkpoints(recording):
    gdb, answer = recording.first("patched_at_each_stage")
    gdb.json(answer.command)
    for number in re.findall(r"(?m)^(\d+)\s.*jitsrc", gdb.run("info checkpoints")):
        gdb.run(f"delete checkpoint {number}")
    assert "jitsrc" not in gdb.run("info checkpoints")
    gdb.run("jitsrc -back")
    assert not recording.moved()
    recording.ask(answer)

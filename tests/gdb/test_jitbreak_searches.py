"""jitbreak and the names, in a replay that jitsrc and jitblame move."""

import re

import pytest
from rig.named import results, results_alone, session, stops, where

heavy = pytest.mark.heavy
# Slot 0 holds three functions in turn, and the second of them moves `target`.
REUSE = "emit:0:old emit:1:target emit:0:mover inside:0 move:1:2 emit:0:newest call:2"


def functions_in(stack):
    return [frame["function"] for frame in stack]


@pytest.mark.parametrize(
    ("mode", "line"),
    [
        ("buffered", "write rwx"),
        pytest.param("replay", "jitdump wx", marks=heavy),
        pytest.param("replay", "gdb rwx", marks=heavy),
    ],
)
def test_the_whole_job(tmp_path, mode, line):
    line += " many:8 move:6:9 call:9 emit:10:f10() call:10 call:7"
    with session(mode, tmp_path, line) as gdb:
        gdb.run("jitbreak ()")
        assert "in f6()" in gdb.run("continue")
        assert re.match(r"#0 .* in f6\(\).*\n#1 .*call \(.*\n(.*\n)*#.* main ", gdb.run("bt"))

        blame = gdb.json("jitblame -json f6()" if "write" not in line else "jitblame -json")
        assert (blame["name"], int(blame["start"], 16)) == ("f6()", gdb.integer("$pc"))
        emitters = [functions_in(each["emitter"] or [])[:1] for each in blame["instructions"]]
        assert emitters == [["emit_bump"]] + [["emit_body"]] * 6

        copy, emit = gdb.json("jitsrc -json")["hops"]
        assert "copy" in functions_in(copy["stack"])
        assert functions_in(emit["stack"])[:3] == ["emit_bump", "emit_function", "emit"]
        assert gdb.run("info jitsrc functions").split()[1::2] == [f"f{i}()" for i in range(6)]

        gdb.run("jitsrc -back")
        assert where(gdb) == (9, 1)
        found, output = stops(gdb)
    assert found == [("f10()", 10, 2), ("f7()", 7, 3)]
    assert results(output) == results_alone(tmp_path, line)
    assert "warning: jitbreak" not in output


@pytest.mark.parametrize("feed", ["write", pytest.param("gdb", marks=heavy)])
def test_breakpoints_survive_a_search_from_another_stop(tmp_path, feed):
    line = f"{feed} rwx many:8 pause call:7 pause emit:9:f9() call:9"
    with session("replay", tmp_path, line) as gdb:
        gdb.run("jitbreak ()")
        gdb.run("break paused")
        gdb.run("continue")
        assert gdb.json("jitblame -json f7()")["instructions"][0]["text"] == "inc %edi"
        assert gdb.json("jitsrc -json slots[6]")["outcome"] == "emitted"
        gdb.run("jitsrc -back")
        assert stops(gdb)[0] == [("f7()", 7, 1)]
        assert "paused" in gdb.run("frame")
        found, output = stops(gdb)
    assert found == [("f9()", 9, 2)]
    assert results(output) == results_alone(tmp_path, line)


@pytest.mark.parametrize("feed", ["gdb", pytest.param("jitdump", marks=heavy)])
def test_names_are_those_of_the_moment(tmp_path, feed):
    with session("replay", tmp_path, f"{feed} rwx {REUSE}") as gdb:
        gdb.run("jitbreak target")
        gdb.run("continue")
        copy, _ = gdb.json("jitsrc -json")["hops"]
        assert functions_in(copy["stack"])[-4:-2] == ["take_next_step", "mover"]
        assert " in target (" in gdb.run("jitsrc -back")
        gdb.run("jitsrc")
        assert gdb.run("info jitsrc functions").split()[1::2] == ["old"]
        gdb.run("jitsrc -hop 1")
        assert " in mover (" in gdb.run("bt")
        assert "mover" in functions_in(gdb.json("jitbt -json")["frames"])
        # From the past, it stops at the function again.
        assert stops(gdb)[0] == [("target", 2, 2)]


@heavy
@pytest.mark.parametrize(
    ("later", "allowed"), [("", {"compiler"}), ("emit:0:newest", {"compiler", None})]
)
def test_jitblame_never_gives_a_frame_the_name_of_later_code(tmp_path, later, allowed):
    line = f"write rwx emit:0:compiler inside:0 emit:1:target {later} call:1"
    with session("replay", tmp_path, line) as gdb:
        gdb.run("jitbreak target")
        gdb.run("continue")
        instructions = gdb.json("jitblame -json")["instructions"]
    assert instructions and {each["emitter"][-3]["function"] for each in instructions} <= allowed

"""jitsrc and jitblame on LuaJIT, PCRE2 and asmjit, against answers found without them."""

import re
from contextlib import contextmanager

import pytest
from rig.answers import RECIPES, differences, make_recording
from rig.debugger import replay

QUICK = ("luajit", "pcre2", "asmjit")
EVERY_RECIPE = [
    pytest.param(
        name, marks=[pytest.mark.xdist_group(name), *([pytest.mark.heavy] * (name not in QUICK))]
    )
    for name in RECIPES
]
CONSTANT = (0x1234567).to_bytes(4, "little")  # as in loop.lua


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    made = {}

    def get(name):
        if name not in made:
            made[name] = make_recording(RECIPES[name], tmp_path_factory.mktemp(name) / "trace")
        return made[name]

    return get


@contextmanager
def at_the_end(recording):
    """A replay at the driver's finished(), and the address of its executable."""
    with replay(recording.trace) as gdb:
        gdb.run("tbreak finished")
        gdb.run("continue")
        yield gdb, int(re.search(r"AT_PHDR.*(0x\w+)", gdb.run("info auxv"))[1], 16) & -4096


def has_functions(names, patterns):
    names = iter(names)
    return all(any(re.fullmatch(pattern, name or "") for name in names) for pattern in patterns)


def unmet_expectations(name, instructions):
    """`instructions` are (text, the emitter's functions, each patch's functions)."""
    return [
        expected
        for expected in RECIPES[name]["expect"]
        if not any(
            re.match(expected["text"], text)
            and has_functions(emitter, expected["emitter"])
            and (
                "patch" not in expected or any(has_functions(p, expected["patch"]) for p in patches)
            )
            for text, emitter, patches in instructions
        )
    ]


def functions(stack):
    return [frame["function"] for frame in stack or []]


def check_jitsrc(recording, answers):
    wrong = []
    with at_the_end(recording) as (gdb, base):
        for answer in answers:
            result = gdb.json(f"jitsrc -json {answer.address:#x}")
            hops = result["hops"]
            assert all(hop["by"] in ("decoder", None) for hop in hops)
            emitter = hops[-1]["stack"] if hops else []
            patches = [hop["stack"] for hop in hops if hop["kind"] == "patch"]
            wrong += differences(answer, base, result["outcome"], emitter, patches)
    assert not wrong, "\n".join(wrong)


def varied(answers, count):
    """Instructions with different emitters: first one of each mnemonic and patcher, then any."""
    by_emitter = list({answer.emitter: answer for answer in answers}.values())
    kinds = {(a.text.split()[0], *(p.functions[0] for p in a.patches or [])): a for a in by_emitter}
    patched_first = sorted(kinds.values(), key=lambda answer: not answer.patches)
    chosen = (patched_first + [a for a in by_emitter if a not in patched_first])[:count]
    assert len(chosen) == count
    return chosen


@pytest.mark.parametrize("name", EVERY_RECIPE)
def test_the_logged_answers_agree_with_the_engines_source(recording, name):
    instructions = [
        (answer.text, answer.emitter.functions, [patch.functions for patch in answer.patches or []])
        for function in recording(name).answers
        for answer in function
    ]
    assert not unmet_expectations(name, instructions)


@pytest.mark.parametrize("name", EVERY_RECIPE)
def test_jitsrc_on_twenty_different_instructions(recording, name):
    answers = [answer for function in recording(name).answers for answer in function]
    check_jitsrc(recording(name), varied(answers, 20))


@pytest.mark.heavy
@pytest.mark.parametrize("name", [each for each in EVERY_RECIPE if each.values[0] in QUICK])
def test_jitsrc_on_every_instruction_of_a_function(recording, name):
    check_jitsrc(recording(name), recording(name).answers[0])


@pytest.mark.parametrize("name", EVERY_RECIPE)
def test_jitblame_on_every_instruction(recording, name):
    made, wrong, instructions = recording(name), [], []
    with at_the_end(made) as (gdb, base):
        for (start, code), answers in zip(made.functions, made.answers, strict=True):
            rows = gdb.json(f"jitblame -json {start:#x},+{len(code)}")["instructions"]
            assert [int(row["address"], 16) for row in rows] == [a.address for a in answers]
            assert "".join(row["bytes"] for row in rows) == code.hex()
            for row, answer in zip(rows, answers, strict=True):
                wrong += differences(answer, base, row["outcome"], row["emitter"], row["patches"])
                patches = list(map(functions, row["patches"]))
                instructions.append((row["text"], functions(row["emitter"]), patches))
    assert not wrong, "\n".join(wrong)
    assert not unmet_expectations(name, instructions)


@pytest.mark.xdist_group("luajit")
def test_a_linked_side_exit_shows_lj_asm_patchexit(recording):
    made = recording("luajit")
    [linked] = [
        answer
        for answer in made.answers[0]
        if any("lj_asm_patchexit" in patch.functions for patch in answer.patches)
    ]
    with at_the_end(made) as (gdb, _):
        side_trace = made.functions[1][0]
        assert f"{side_trace:#x}" in gdb.run(f"x/i {linked.address:#x}")
        patch, emit = gdb.json(f"jitsrc -json {linked.address:#x}")["hops"]
    assert (patch["kind"], emit["kind"]) == ("patch", "emit")
    assert "lj_asm_patchexit" in functions(patch["stack"])
    assert 2 <= patch["changed"][0] <= patch["changed"][1] <= 5
    assert has_functions(functions(emit["stack"]), ["emit_jcc", "asm_guardcc"])


@pytest.mark.xdist_group("luajit")
def test_deep_goes_from_a_luajit_immediate_to_the_maker_of_its_ir_constant(recording):
    made = recording("luajit")
    start, code = made.functions[0]
    with at_the_end(made) as (gdb, _):
        hops = gdb.json(f"jitsrc -json -deep -byte {start + code.index(CONSTANT):#x}")["hops"]
    emit, *values = hops
    assert emit["kind"] == "emit"
    assert has_functions(functions(emit["stack"]), ["emit_gri", "asm_intarith"])
    assert {hop["kind"] for hop in values} == {"value"}
    assert any(has_functions(functions(hop["stack"]), ["lj_ir_kint"]) for hop in values)


@pytest.mark.xdist_group("asmjit-dual")
def test_a_second_view_is_no_hop_but_gives_the_address_written_through(recording):
    made = recording("asmjit-dual")
    first = made.answers[0][0]
    with at_the_end(made) as (gdb, _):
        hops = gdb.json(f"jitsrc -json {first.address:#x}")["hops"]
    assert [hop["kind"] for hop in hops] == ["copy", "copy", "emit"]
    written = int(hops[0]["address"], 16)
    assert written != first.address and (written - first.address) % 4096 == 0

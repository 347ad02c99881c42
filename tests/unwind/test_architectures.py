"""On each architecture, the unwind of a seeded random order of calls spells that order."""

import pytest
from rig.stacks import NATIVE, Target, random_order, spelling, spelt, unwind

TABLES = ("-fasynchronous-unwind-tables",)
ARM = "arm", "arm-linux-gnueabihf", "arm"
CROSS = {
    "x86": Target("x86", "i686-linux-gnu", "i386"),
    "aarch64": Target("aarch64", "aarch64-linux-gnu", "aarch64"),
    "aarch64-signed": Target(
        "aarch64", "aarch64-linux-gnu", "aarch64", ("-mbranch-protection=pac-ret+b-key",)
    ),
    "arm-exidx": Target(*ARM, ("-marm", *TABLES)),
    "thumb-exidx": Target(*ARM, ("-mthumb", *TABLES)),
    "thumb-debug-frame": Target(*ARM, ("-mthumb", "-g")),
    "mips64": Target("mips64", "mips64el-linux-gnuabi64", "mips64el", TABLES),
    "mips64be": Target("mips64be", "mips64-linux-gnuabi64", "mips64", TABLES),
}
TARGETS = [
    pytest.param(NATIVE, id="x86-64"),
    *(pytest.param(target, id=name, marks=pytest.mark.heavy) for name, target in CROSS.items()),
]
PINNED = {"x86-64": "rbx", "x86": "esi", "aarch64": "x20", "arm": "r5"}


@pytest.mark.parametrize("flags", [(), ("-O0", "-static")], ids=["optimised", "plain-static"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_snapshot_spells_the_order_of_calls(target, flags, tmp_path):
    by_tables = "exidx" if target.arch == "arm" and "-g" not in target.flags else "cfi"
    for seed in range(3):
        order = random_order(seed)
        with target.stopped(target.shapes(*flags), order) as program:
            frames = unwind(program.save(tmp_path / str(seed)))["frames"]
        assert spelt(frames) == spelling(order)
        methods = {frame["method"] for frame in frames[1 : len(spelling(order))]}
        assert methods == {by_tables, "signal"}


@pytest.mark.parametrize("target", TARGETS)
def test_outer_frames_have_their_callee_saved_registers(target):
    order = random_order(7, "kkkcvs")
    with target.stopped(target.shapes(), order) as program:
        unwinder = program.unwinder()
        frames, _ = unwinder.walk(program.read, program.registers, tables_only=True)
        values = [
            registers[PINNED.get(target.arch, "s1")]
            for registers, _, _ in reversed(frames)
            if unwinder.place(program.read, registers["pc"] - 2)[2] == "keeps"
        ]
    assert values == [0x5A01 + depth for depth, letter in enumerate(order) if letter == "k"]


@pytest.mark.parametrize("how", ["symfile", "cyclic"])
@pytest.mark.parametrize("target", TARGETS)
def test_symfiles_are_found_through_the_jit_interface(target, how, tmp_path):
    order = "pjvjk"
    with target.stopped(target.shapes(), order, how, target.generated()) as program:
        frames = unwind(program.save(tmp_path))["frames"]
    assert spelt(frames) == spelling(order)
    assert {frame["method"] for frame in frames[1 : len(spelling(order))]} <= {"cfi", "exidx"}

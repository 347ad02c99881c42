"""At every instruction of generated code, gdb's frames against a call stack kept while stepping."""

from pathlib import Path

import pytest
from backtraces.hosts import build_host, emulated, shape_names, stopped
from rig import ROOT, engines

SHADOW = Path(__file__).with_name("shadow.py")
heavy = pytest.mark.heavy
X86 = "i686-linux-gnu-gcc"


def check(gdb, *approach, **options):
    gdb.run(f"source {SHADOW}")
    gdb.run("python shadow = Shadow()")
    for command in approach:
        gdb.run(command)
    report = gdb.json(f"python shadow.check(**{options!r})", timeout=600)
    assert not report["faults"], "\n".join(report["faults"])
    assert report["reaches_main"] and report["checked"] and report["known"]
    return report


def check_shapes(gdb, host, **options):
    """The host stands in enter(), before the first of the shapes that return."""
    names = [name for name in shape_names(host) if not name.startswith("stuck")]
    assert len(names) >= 9
    for name in names:
        check(gdb, steps=1000, once=True, **options)
        if name != names[-1]:
            gdb.run("tbreak *enter")
            gdb.run("continue")


@pytest.mark.parametrize(
    ("mode", "compiler", "flags", "finish_every"),
    [
        ("live", "gcc", "-O2", 1),
        pytest.param("rr", "gcc", "-O2", 5, marks=heavy),
        pytest.param("live", "gcc", "-O0", 3, marks=heavy),
        pytest.param("live", "gcc", "-Os -fstack-clash-protection -fcf-protection", 3, marks=heavy),
        pytest.param("live", X86, "-O2", 1, marks=heavy),
        pytest.param("live", X86, "-O0", 3, marks=heavy),
    ],
)
def test_frames_of_every_shape(tmp_path, mode, compiler, flags, finish_every):
    host = build_host(tmp_path, *flags.split(), compiler=compiler)
    with stopped(mode, tmp_path, "*enter", host) as gdb:
        check_shapes(gdb, host, finish_every=finish_every)


@heavy
@pytest.mark.parametrize(("compiler", "every"), [("gcc", 3), (X86, 15)])
def test_history_gives_frames_of_every_shape(tmp_path, compiler, every):
    host = build_host(tmp_path, "-O2", compiler=compiler)
    with stopped("rr", tmp_path, "*enter", host) as gdb:
        check_shapes(gdb, host, exact_every=every)


@heavy
@pytest.mark.parametrize("flags", ["-O0", "-O2 -fomit-frame-pointer -mbranch-protection=standard"])
def test_aarch64_frames_of_every_shape(tmp_path, flags):
    host = build_host(tmp_path, *flags.split(), compiler="aarch64-linux-gnu-gcc")
    with emulated("aarch64", "*enter", host) as gdb:
        check_shapes(gdb, host)


@pytest.mark.parametrize(
    ("shape", "steps"), [("in_a_loop", 30), ("forever", 40), ("throwing", 4), ("at_garbage", 3)]
)
def test_frames_that_never_return(tmp_path, shape, steps):
    with stopped("live", tmp_path, "*enter", build_host(tmp_path, "-O2"), f"stuck_{shape}") as gdb:
        approach = "python shadow.step_until(lambda frame: is_generated(frame.pc()))"
        check(gdb, approach, steps=steps)


# LuaJIT's traces run in the frame that its interpreter made when it was entered.
TO_TRACE = [
    "python shadow.step_until(lambda frame: frame.name() == 'lj_vm_pcall')",
    "tbreak lj_BC_JLOOP",
    "continue",
]
REGEX = [r"(?i)(a+|b)\b(?C1) (\w+?)\1\R?(?1)$", "b AA xaab"]
SCRIPTS = ROOT / "tests/engines"
# name: (engine, where to stop, its arguments, how to go on, steps, instructions expected)
ENGINES = {
    "asmjit": (engines.asmjit, "code_ready", ["single", "2"], [], 500, 40),
    "asmjit-dual": (engines.asmjit, "code_ready", ["dual", "1"], [], 500, 25),
    "pcre2": (engines.pcre2, "pcre2_jit_match_8", REGEX, [], 3000, 200),
    "luajit-call": (engines.luajit, "lua_pcall", [SCRIPTS / "call.lua"], TO_TRACE, 600, 25),
    "luajit-loop": (engines.luajit, "lua_pcall", [SCRIPTS / "loop.lua"], TO_TRACE, 3500, 60),
}


@pytest.mark.parametrize(
    ("name", "mode", "finish_every"),
    [
        *((name, "live", 1) for name in ("asmjit", "luajit-call")),
        ("asmjit-dual", "rr", 10),
        *(pytest.param(name, "live", 1, marks=heavy) for name in ("pcre2", "luajit-loop")),
        *(pytest.param(name, "rr", 6, marks=heavy) for name in ("asmjit", "pcre2", "luajit-call")),
    ],
)
def test_real_engines(tmp_path, name, mode, finish_every):
    engine, function, arguments, approach, steps, least = ENGINES[name]
    with stopped(mode, tmp_path, function, engine(), *arguments) as gdb:
        if function == "code_ready":
            gdb.run("finish")
        every = {"finish_every": finish_every, "exact_every": 20 * (mode == "rr")}
        report = check(gdb, *approach, steps=steps, once=not approach, **every)
    assert report["checked"] >= least and report["finished"] >= least // finish_every
    print(report)

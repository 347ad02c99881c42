"""The small JITs' right answers, on each recorder and architecture beside rr on x86-64."""

import pytest
from jits.recording import Recording, build, recipes
from jits.shared import heavy
from rig.record_full import MACHINES

OURS = ["buffer_unmapped", "buffer_mapped_again", "cleared_by_memset"]
HIGH_REGISTERS = ["copied_through_high_registers"]
QUICK = [recipe.case for recipe in recipes() if recipe.quick]
# gdb records one thread, and no read-only shmat.
RECORDABLE = [r for r in recipes() if r.group != "threads" and r.case != "system_v_view"]
SOME = [recipe.case for recipe in RECORDABLE if recipe.quick] + OURS


def of_groups(*groups):
    return [recipe.case for recipe in RECORDABLE if recipe.group in groups]


ON_AARCH64 = [
    *("copy:memcpy", "slide_up:memmove", "mremap_moves"),
    *("zero_on_fresh_page", "same_bytes_again", "patch:store", "patch:word_before"),
    *("patch:atomic", "nop_to_jump", "by_read_of_same_bytes", "views_unmapped", *OURS),
]
THOROUGH = of_groups("rewrites", "patches", "kernel", "views", "deep")
RUNS = [
    ("x86-64", "-O2", SOME + HIGH_REGISTERS, ()),
    ("x86-64", "-O2", [case for case in THOROUGH if case not in SOME] + ["attached_twice"], heavy),
    ("x86-64", "-O0", SOME, heavy),
    ("x86-64-gdb-16", "-O2", OURS + HIGH_REGISTERS + ["by_read"], heavy),
    ("x86-64-gdb-newest", "-O2", SOME + HIGH_REGISTERS, heavy),
    ("x86", "-O2", SOME, heavy),
    ("x86", "-O0", SOME[:4] + OURS, heavy),
    ("aarch64", "-O2", ON_AARCH64, heavy),
    ("aarch64", "-O0", ["copy:helper", "patch:add", "scratch_reused"], heavy),
    ("aarch64-lse", "-O2", ["patch:atomic"], heavy),
]


@pytest.mark.parametrize(
    ("machine", "flags", "cases", "case"),
    [
        pytest.param(machine, flags, cases, case, marks=marks, id=f"{machine}{flags}-{case}")
        for machine, flags, cases, marks in RUNS
        for case in cases
    ],
)
def test_record_full(logs, machine, flags, cases, case):
    logs(machine, flags, cases).check(case, blame=True)


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def on_x86(request, tmp_path_factory):
    program = build(f"{MACHINES['x86'].compiler} {request.param}")
    with Recording(tmp_path_factory.mktemp("x86"), program, QUICK) as recording:
        yield recording


@heavy
@pytest.mark.parametrize("case", QUICK)
def test_rr_on_x86(on_x86, case):
    on_x86.check(case, questions=1)

"""The AArch64 decoder against qemu-user, which runs each instruction, and against objdump."""

import re
from pathlib import Path

import pytest
from rig import PROGRAMS, ROOT
from rig.cache import run

pytestmark = pytest.mark.heavy

TOOLS = "aarch64-linux-gnu-"
# qemu's `max` clears 512 bytes with dc zva, which no real core does.
PLAIN, SVE = "neoverse-n1", "max,sve-default-vector-length="


def listing(*files):
    """Each different instruction, as `WORD TEXT`."""
    text = run(f"{TOOLS}objdump", "-d", *files)
    found = dict(re.findall(r"^ *\w+:\t(\w{8}) \t([a-z].*)$", text, re.M))
    return [f"{word} {text}" for word, text in found.items()]


@pytest.fixture(scope="module")
def libc():
    return Path(run(f"{TOOLS}gcc", "-print-file-name=libc.a").strip())


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Gives how many of the instructions ran, and how many of those had lanes."""
    program = tmp_path_factory.mktemp("aarch64") / "run"
    sources = [*(ROOT / "native/arch").glob("insn_aarch64*.c"), ROOT / "native/arch/insn.c"]
    flags = "-O1", "-static", "-ffunction-sections", "-Wl,--gc-sections", "-idirafter/usr/include"
    harness = PROGRAMS / "recorders/run_aarch64.c"
    run(f"{TOOLS}gcc", *flags, f"-I{ROOT}/native", harness, *sources, "-o", program)

    def check(cpu, lines):
        command = ["qemu-aarch64", "-cpu", cpu, program]
        *faults, counts = run(*command, input="\n".join(lines), timeout=300).splitlines()
        assert not faults, "\n".join(faults[:40])
        return tuple(map(int, counts.split()))

    return check


@pytest.fixture(scope="module")
def copy_routines(libc, tmp_path_factory):
    directory = tmp_path_factory.mktemp("routines")
    names = re.findall(r"^mem(?:cpy|move|set)\S*", run(f"{TOOLS}ar", "t", libc), re.M)
    run(f"{TOOLS}ar", "x", libc, *names, cwd=directory)
    return listing(*directory.iterdir())


def test_the_copy_routines_of_glibc(check, copy_routines):
    assert any("dc\tzva" in line for line in copy_routines)
    ran, with_lanes = check(PLAIN, copy_routines)
    assert ran > 400 and with_lanes > 300


@pytest.mark.parametrize("size", [16, 32, 64])
def test_its_sve_copies(check, copy_routines, size):
    moves = [line for line in copy_routines if re.search(r"(ld|st)1b\t", line)]
    assert len(moves) > 20
    assert check(f"{SVE}{size}", moves) == (len(moves), len(moves))
    others = [line for line in copy_routines if re.search(r"\b[pz]\d|cnt|rdvl", line)]
    assert check(f"{SVE}{size}", others)[0] == len(others)


def test_atomics_neon_and_other_moves(check, tmp_path):
    run(f"{TOOLS}as", PROGRAMS / "recorders/moves_aarch64.s", "-o", tmp_path / "o")
    lines = listing(tmp_path / "o")
    assert check(f"{SVE}32", lines) == (len(lines), len(lines))


def test_a_sample_of_all_of_glibc(check, libc):
    # These would end the program, or need a pointer with a signature or a tag.
    lines = [line for line in listing(libc) if not re.search(r" (msr|dc|ic|aut\w+|\w+g)\t", line)]
    assert check(PLAIN, lines)[0] > 40000

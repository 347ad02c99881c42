"""Random chains of copies, and random small JITs. JITSRC_SEEDS=500 runs that many of the JITs."""

import os
from collections import Counter

import pytest
from jits.check import Lost, Wrong
from jits.shared import heavy

SEEDS = int(os.environ.get("JITSRC_SEEDS", 40))
BATCH = 10
# Batches of seeds take turns with these: compiler flags, and system-call buffering.
SETUPS = [("-O2", False), ("-O0", False), ("-O2", True), ("-O0", True)]

NO_AVX512 = "glibc.cpu.hwcaps=-AVX512F,-AVX512VL"
NO_AVX = f"{NO_AVX512},-AVX2,-AVX_Fast_Unaligned_Load"
# glibc takes the next variant down where the CPU lacks one.
VARIANTS = {
    "avx512": "glibc.cpu.hwcaps=-Prefer_No_AVX512",
    "evex": "glibc.cpu.hwcaps=Prefer_No_AVX512",
    "avx2": NO_AVX512,
    "avx2-no-erms": f"{NO_AVX512},-ERMS",
    "ssse3": f"{NO_AVX},-Fast_Unaligned_Copy",
    "sse2": f"{NO_AVX},-SSSE3",
    "rep-movsb": "glibc.cpu.hwcaps=Prefer_ERMS",
    "non-temporal": "glibc.cpu.x86_non_temporal_threshold=0x4100",
    "ssse3-non-temporal": f"{NO_AVX},-Fast_Unaligned_Copy:glibc.cpu.x86_shared_cache_size=0x8000",
}


def seeded(name, first, count):
    return [f"{name}:{seed}" for seed in range(first, first + count)]


def test_a_few_chains(recordings):
    cases = seeded("chain", 0, 4)
    for case in cases:
        recordings.of(cases).check(case)


@heavy
@pytest.mark.parametrize("variant", VARIANTS)
def test_chains_with_each_variant_of_memmove(recordings, variant):
    count = SEEDS // 5
    cases = seeded("chain", 1000 * (1 + list(VARIANTS).index(variant)), count)
    for case in cases:
        recordings.of(cases, env={"GLIBC_TUNABLES": VARIANTS[variant]}).check(case)


@heavy
def test_the_tunables_do_choose_variants(recordings):
    def routine(variant):
        env = {"GLIBC_TUNABLES": VARIANTS[variant]}
        notes = recordings.of(["which_memmove"], env=env).ledger.notes
        return next(note.source for note in notes if note.kind == "routine")

    assert len({routine(variant) for variant in ("sse2", "ssse3", "rep-movsb")}) == 3


def test_a_few_jits(recordings):
    cases = seeded("mixed", 0, 3)
    for case in cases:
        recordings.of(cases).check(case, questions=1, blame=True)


@heavy
@pytest.mark.parametrize(
    ("cases", "flags", "buffered"),
    [
        pytest.param(seeded("mixed", 20, 3), "-O2", False, id="a copy overwrites its own tail"),
        pytest.param(["mixed:220"], "-O2", True, id="rr steps back too far"),
        pytest.param(["mixed:270"], "-O0", True, id="a bulk copy in a buffered call"),
    ],
)
def test_hard_seeds(recordings, cases, flags, buffered):
    recordings.of(cases, flags, buffered=buffered).check(cases[-1], questions=0, blame=True)


@heavy
def test_no_jit_gets_a_wrong_answer_and_few_get_none(recordings):
    answers, reports = Counter(), {Wrong: {}, Lost: {}}
    for first in range(0, SEEDS, BATCH):
        flags, buffered = SETUPS[first // BATCH % len(SETUPS)]
        cases = seeded("mixed", first, BATCH)
        recording = recordings.of(cases, flags, buffered=buffered)
        for case in cases:
            for fault in recording.faults(case, blame=True):
                answers[type(fault).__name__ if fault else "Right"] += 1
                if fault:
                    reports[type(fault)].setdefault(f"{case} {flags} {buffered=}", fault)
    print(f"{SEEDS} seeds, {len(reports[Wrong])} wrong, {len(reports[Lost])} lost: {answers}")
    for kind, allowed in ((Wrong, 0), (Lost, SEEDS // 100)):
        details = "\n".join(f"{seed}: {fault}" for seed, fault in reports[kind].items())
        assert len(reports[kind]) <= allowed, details

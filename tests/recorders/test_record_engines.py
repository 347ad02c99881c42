"""jitblame under `record full` on PCRE2, against answers found without it."""

import re

import pytest
from rig.answers import RECIPES, command, differences, make_recording
from rig.record_full import MACHINES, started

pytestmark = pytest.mark.heavy


def test_every_instruction_of_a_function(tmp_path):
    recipe = RECIPES["pcre2"]
    answers = make_recording(recipe, tmp_path / "trace").answers[0]
    with started(MACHINES["x86-64"], tmp_path / "output", *map(str, command(recipe))) as gdb:
        # The driver compiles twice, and keeps the second.
        gdb.run("tbreak pcre2_jit_compile_8")
        for line in ("ignore $bpnum 1", "continue", "record full", "tbreak *code_ready"):
            gdb.run(line)
        assert "code_ready" in gdb.run("continue", 900)
        base = int(re.search(r"AT_PHDR.*(0x\w+)", gdb.run("info auxv"))[1], 16) & -4096
        rows = gdb.json("jitblame -json $rdi,+$rsi", 900)["instructions"]
    wrong = [
        fault
        for row, answer in zip(rows, answers, strict=True)
        for fault in differences(answer, base, row["outcome"], row["emitter"], row["patches"])
    ]
    assert not wrong, "\n".join(wrong)

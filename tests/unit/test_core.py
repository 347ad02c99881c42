"""Runs each C unit test, which `make unit-tests` builds under ASan and UBSan."""

import subprocess
from pathlib import Path

import pytest
from rig import ROOT


@pytest.mark.parametrize("name", sorted(p.stem for p in Path(__file__).parent.glob("test_*.c")))
def test_unit(name):
    result = subprocess.run(
        [ROOT / "build/unit" / name], cwd=ROOT, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stdout + result.stderr

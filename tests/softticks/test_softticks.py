"""The recorder itself: plain gdb must be able to go backwards in what the rig records."""

import pytest
from rig import ROOT
from rig.cache import run
from rig.debugger import replay
from rig.record import compile_program, record, softticks

COMPILERS = ["gcc", pytest.param("i686-linux-gnu-gcc", marks=pytest.mark.heavy)]


@pytest.mark.parametrize("buffered", [False, True], ids=["unbuffered", "buffered"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_it_runs_back_to_an_exact_iteration(tmp_path, monkeypatch, compiler, buffered):
    monkeypatch.setenv("RR", softticks())
    source = ROOT / "tests/softticks/count.c"
    program = compile_program(tmp_path / "count", source, compiler=compiler)
    assert record(tmp_path / "trace", program, buffered=buffered).returncode == 0
    assert ("SYSCALLBUF_FLUSH" in run(softticks(), "dump", tmp_path / "trace")) == buffered
    with replay(tmp_path / "trace", load=False) as gdb:
        gdb.run("tbreak finished")
        gdb.run("continue")
        assert (gdb.integer("sizeof(void *)") == 8) == (compiler == "gcc")
        gdb.run("watch marked")
        for step in (900, 800):
            gdb.run("reverse-continue")
            assert gdb.integer("steps") == step
        gdb.run("delete")
        store = gdb.integer("$pc")
        gdb.run("reverse-stepi 30")
        gdb.run("stepi 30")
        assert (gdb.integer("$pc"), gdb.integer("steps")) == (store, 800)

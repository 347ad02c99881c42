import pytest
from rig import ROOT
from rig.debugger import GdbError, live


def test_sourcing_is_silent_and_twice_keeps_settings():
    with live(load=False) as gdb:
        assert gdb.run(f"source {ROOT}/jitsrc.py") == ""
        gdb.run("set jitsrc patterns /some/file")
        assert gdb.run(f"source {ROOT}/jitsrc.py") == ""
        assert "/some/file" in gdb.run("show jitsrc")


def test_an_unknown_option_is_one_line():
    with live() as gdb, pytest.raises(GdbError, match=r"^info jitsrc has no option -x; see .*$"):
        gdb.run("info jitsrc -x")

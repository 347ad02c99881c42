"""`bt` at each instruction of hot code in node and in the JVM, as Debian ships them."""

import pytest
from backtraces.hosts import HERE
from rig.cache import run
from rig.debugger import live

pytestmark = pytest.mark.heavy


def check(gdb, outermost):
    gdb.run(f"source {HERE}/shadow.py")
    gdb.run("set scheduler-locking on")
    report = gdb.json(f"python follow(1200, {outermost!r})", timeout=900)
    assert not report["faults"], f"{len(report['faults'])} faults:\n" + report["faults"][0]
    assert report["checked"] > 200
    result = gdb.json("jitbt -json")
    assert result["stop"] == "outermost"
    assert any(outermost in (frame["function"] or "") for frame in result["frames"])


def test_node():
    with live("node", HERE / "hot.js") as gdb:
        gdb.run("handle SIGWINCH stop print nopass")
        assert "SIGWINCH" in gdb.run("run")
        check(gdb, "node::Start")


def test_jvm(tmp_path):
    run("javac", "-d", tmp_path, HERE / "Hot.java")
    # -Xbatch compiles each method at the same call on every run.
    with live("java", "-Xbatch", "-XX:-UsePerfData", "-cp", tmp_path, "Hot") as gdb:
        # Debian's script for libjvm fails without the JVM's debug symbols.
        gdb.run("set auto-load python-scripts off")
        gdb.run("handle SIGSEGV nostop noprint")
        gdb.run("set breakpoint pending on")
        gdb.run("tbreak JVM_Yield")
        assert "JVM_Yield" in gdb.run("run")
        check(gdb, "start_thread")

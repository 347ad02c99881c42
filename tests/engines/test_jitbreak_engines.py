"""jitbreak on real engines. Each program passes its function a count, so every call shows."""

import json
import re
import subprocess

import pytest
from rig import engines
from rig.cache import conda, run
from rig.debugger import live, replay
from rig.record import record

SOURCES = engines.DRIVERS / "named"


def each_stop(directory, command, pattern, expression, env=None):
    """Runs to the end. Gives the value of `expression` at each stop, and the first backtrace."""
    alone = run(*command, env=env, cwd=directory)
    values, backtrace = [], None
    with live(command[0], env=env) as gdb:
        gdb.run(f"cd {directory}")
        gdb.run("handle SIG34 nostop noprint")  # .NET signals its own threads.
        gdb.run(f"jitbreak {pattern}")
        output = gdb.run(f"run {subprocess.list2cmdline(command[1:])} >output", timeout=600)
        while stop := re.search(r"Breakpoint 1, (0x\w+) in", output):
            assert gdb.integer("$pc") == int(stop[1], 16)
            values.append(gdb.integer(expression))
            backtrace = backtrace or gdb.run("bt")
            output = gdb.run("continue")
        assert "exited normally" in output
    assert (directory / "output").read_text() == alone
    return values, backtrace


@pytest.mark.heavy
@pytest.mark.parametrize("switch", ["--perf-basic-prof", "--perf-prof"])
def test_node(tmp_path, switch):
    # The perf map also lists addUp's bytecode, where a trap would crash node.
    command = [conda("node") / "bin/node", switch, "--always-sparkplug", SOURCES / "hot.js"]
    second_argument = "*(long *) ($sp + 24) >> 32"
    values, backtrace = each_stop(tmp_path, command, "addUp", second_argument)
    assert values == list(range(50))
    assert re.match(r"#0 .* in JS:\^addUp ", backtrace)


@pytest.fixture(scope="module")
def dotnet(tmp_path_factory):
    """The command that runs Hot.cs. The SDK's own compiler needs no network."""
    root, built = conda("dotnet") / "lib/dotnet", tmp_path_factory.mktemp("dotnet")
    [compiler] = root.glob("sdk/*/Roslyn/bincore/csc.dll")
    [runtime] = root.glob("shared/Microsoft.NETCore.App/*")
    names = "System.Private.CoreLib", "System.Runtime", "System.Console"
    references = [f"-r:{runtime}/{name}.dll" for name in names]
    env = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    run(
        root / "dotnet", compiler, *references, f"-out:{built}/Hot.dll", SOURCES / "Hot.cs", env=env
    )
    framework = {"name": "Microsoft.NETCore.App", "version": runtime.name}
    options = {"runtimeOptions": {"framework": framework}}
    (built / "Hot.runtimeconfig.json").write_text(json.dumps(options))
    return [root / "dotnet", built / "Hot.dll"], env


@pytest.mark.heavy
@pytest.mark.parametrize(
    "settings", [{}, {"DOTNET_EnableWriteXorExecute": "0"}], ids=["read-only", "writable"]
)
def test_dotnet(tmp_path, dotnet, settings):
    command, env = dotnet
    env = {**env, **settings, "DOTNET_PerfMapEnabled": "1", "DOTNET_PerfMapJitDumpPath": tmp_path}
    values, backtrace = each_stop(tmp_path, command, "Hot`1[System.Int64]::AddUp(", "$esi", env)
    assert values == list(range(10))
    assert "Program::Main()" in backtrace


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["mcjit", "orc"])
def test_lli(tmp_path, kind):
    # MCJIT registers an object before it makes the code executable.
    command = ["lli", f"-jit-kind={kind}", SOURCES / "hot.ll"]
    values, backtrace = each_stop(tmp_path, command, "add_up", "$esi")
    assert values == [0, 1, 2]
    assert "add_up" in backtrace


@pytest.mark.heavy
def test_luajit(tmp_path):
    """call.lua's trace is entered once, and must be stopped in before it calls out."""
    driver = engines.luajit("LUAJIT_USE_GDBJIT")
    with live(driver, engines.DRIVERS / "call.lua") as gdb:
        gdb.run("jitbreak TRACE_1")
        gdb.run("break code_ready")
        assert "in TRACE_1" in gdb.run("run")
        entry = gdb.integer("$pc")
        output = gdb.run("continue")
        assert "Breakpoint 2, code_ready" in output and gdb.integer("start") == entry
        gdb.run("delete 2")
        output += gdb.run("continue")
    alone = run(driver, engines.DRIVERS / "call.lua")
    assert said(output) == said(alone) != []


@pytest.mark.heavy
def test_the_whole_job_on_luajit(tmp_path):
    record(tmp_path / "trace", engines.luajit("LUAJIT_USE_GDBJIT"), engines.DRIVERS / "call.lua")
    with replay(tmp_path / "trace") as gdb:
        gdb.run("jitbreak TRACE_1")
        assert "in TRACE_1" in gdb.run("continue")
        entry = gdb.integer("$pc")
        assert re.match(r"#0 .*TRACE_1 (.*\n)+#.* main ", gdb.run("bt"))
        instructions = gdb.json("jitblame -json TRACE_1")["instructions"]
        assert int(instructions[0]["address"], 16) == entry
        for each in instructions:
            assert "lj_asm_trace" in [frame["function"] for frame in each["emitter"]]
        assert gdb.json("jitsrc -json")["hops"][-1]["stack"] == instructions[0]["emitter"]
        gdb.run("jitsrc -back")
        assert gdb.integer("$pc") == entry
        assert "SIGKILL" in gdb.run("continue")


def said(output):
    return [line for line in output.splitlines() if re.fullmatch(r"\d+|result .*", line)]

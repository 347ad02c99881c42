"""`jitsrc doctor`, with real gdb and rr, and with stand-ins for other machines' faults."""

import os
import subprocess
import sys

import pytest
from rig import ROOT
from rig.record import rr

from gdbext.doctor import debugger, recorder


def doctor(home, *options):
    env = {**os.environ, "HOME": str(home), "XDG_CONFIG_HOME": str(home), "RR": rr()}
    command = [sys.executable, "-m", "gdbext", "doctor", *options]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300)
    assert not done.stderr
    return done.returncode, done.stdout


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def test_a_working_machine_lacks_only_the_gdbinit_line(tmp_path):
    status, report = doctor(tmp_path)
    assert status == 0, report
    assert "jitsrc gdbinit >> ~/.gdbinit" in report and "records and replays" in report


def test_a_bad_pattern_and_a_missing_rr(tmp_path):
    (tmp_path / "jitsrc").mkdir()
    (tmp_path / "jitsrc/patterns.conf").write_text('\n("a", 1)')
    (tmp_path / ".gdbinit").write_text(f"source {ROOT}/jitsrc.py")
    status, report = doctor(tmp_path, "--rr", str(tmp_path / "none"))
    assert status == 1 and "ok   .gdbinit" in report
    assert f"{tmp_path}/jitsrc/patterns.conf:2: expected 5 fields" in report
    assert "apt install rr" in report


GDBS = {
    "12.1": 'echo "GNU gdb (Ubuntu 12.1-0ubuntu1) 12.1"',
    "no XML": 'echo "GNU gdb (GDB) 18.1"; echo --without-expat',
    "not supported": '[ $1 = --version ] && echo "GNU gdb (GDB) Fedora Linux 15.1" ||\n'
    'echo "Python scripting is not supported in this copy of GDB."',
    "3.9.2": '[ $1 = --version ] && echo "GNU gdb (GDB) 14.2" || echo "3.9.2 (default)"',
    "printed nothing": "exit 1",
}


@pytest.mark.parametrize("fault", GDBS)
def test_a_gdb_that_will_not_do(tmp_path, fault):
    findings = debugger.check(program(tmp_path / "gdb", GDBS[fault]), "source jitsrc.py")
    first = next(found for found in findings if found.level == "FAIL")
    assert fault in first.detail and first.remedy


ZEN = "echo 'On Zen CPUs, rr will not work reliably unless you disable SpecLockMap.'"
MACHINES = [
    # rr, its counters, perf_event_paranoid, then each subject that is not ok and part of its remedy
    ("true", "cpu_core", 1, {}),
    ("true", "cpu", 2, {}),
    ("[ $1 = --version ]", "cpu", 4, {"rr": "", "perf_event_paranoid": "sysctl"}),
    ("[ $1 = --version ]", "software", 1, {"rr": "", "counters": "record full"}),
    ('[ $1 = --version ] || [ "$2" = -W ]', "software", 1, {"counters": "rr.soft"}),
    (ZEN, "cpu", 1, {"Zen workaround": "zen_workaround.py"}),
]


@pytest.mark.parametrize(("script", "unit", "paranoid", "faults"), MACHINES)
def test_what_rr_needs(tmp_path, monkeypatch, script, unit, paranoid, faults):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    (tmp_path / "sys/bus/event_source/devices" / unit).mkdir(parents=True)
    (tmp_path / "proc/sys/kernel").mkdir(parents=True)
    (tmp_path / "proc/sys/kernel/perf_event_paranoid").write_text(f"{paranoid}\n")
    (tmp_path / "proc/cpuinfo").write_text("vendor_id\t: AuthenticAMD\ncpu family\t: 25\n")
    findings = recorder.check(program(tmp_path / "rr", script), tmp_path)
    remedies = {found.subject: found.remedy for found in findings if found.level != "ok"}
    assert remedies.keys() == faults.keys()
    assert all(faults[subject] in remedies[subject] for subject in faults)

"""One real gdb with jitsrc loaded, given a command at a time, each under a time-out."""

import json
import os
import select
import signal
import subprocess
import time

from . import ROOT
from .record import replay_environment, rr

END = b"\n@@end "
SERVER = """
def _serve(command):
    import json
    error = None
    try:
        gdb.execute(command)
    except (gdb.error, KeyboardInterrupt) as e:
        error = str(e)
    gdb.flush()
    gdb.write("\\n@@end " + json.dumps(error) + "\\n")
    gdb.flush()
"""


class GdbError(Exception):
    """A command failed; the message is gdb's."""


class Debugger:
    """Use it in a `with`. Make one with live() or replay()."""

    def __init__(self, command, env=None, load=True):
        self.process = subprocess.Popen(
            # In a session of its own, it would outlive a test run that is killed.
            ["setpriv", "--pdeathsig", "KILL", *command],
            env={**os.environ, "XDG_CONFIG_HOME": os.devnull, "DEBUGINFOD_URLS": "", **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        self._pending = bytearray()
        self._send("set prompt")
        self._send(f"python exec({SERVER!r})")
        for setting in ("confirm off", "pagination off", "width 0"):
            self.run(f"set {setting}")
        if load:
            self.run(f"source {ROOT}/jitsrc.py")
            # So that editing a C file does not fail a run of the tests that is under way.
            self.run("python __import__('jitsrc_gdb.extension').extension.is_stale = lambda: False")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            self.process.wait(2)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.process.stdout.close()

    def _send(self, line):
        self.process.stdin.write(line.encode() + b"\n")

    def run(self, command, timeout=120):
        """Returns what the command printed, on stdout and stderr. Raises GdbError if it failed."""
        self._send(f"python _serve({command!a})")
        deadline = time.monotonic() + timeout
        searched = 0
        while (end := self._pending.find(END, searched)) < 0 or self._pending.find(
            b"\n", end + 1
        ) < 0:
            searched = end if end >= 0 else max(0, len(self._pending) - len(END))
            wait = max(0, deadline - time.monotonic())
            if not select.select([self.process.stdout], [], [], wait)[0]:
                raise TimeoutError(f"{command}: {self._pending.decode(errors='replace')}")
            chunk = self.process.stdout.read(1 << 20)
            if not chunk:
                raise EOFError(f"gdb ended in {command}: {self._pending.decode(errors='replace')}")
            self._pending += chunk
        printed, _, rest = self._pending.partition(END)
        status, _, self._pending = rest.partition(b"\n")
        output, error = printed.decode(errors="replace"), json.loads(status)
        assert "Traceback" not in output and "Python Exception" not in output, output
        if error is not None:
            raise GdbError(error)
        return output

    def json(self, command, timeout=120):
        """Runs a command that prints one line of JSON. The replayed program may print too."""
        output = self.run(command, timeout)
        lines = [line for line in output.splitlines() if line.startswith('{"')]
        assert len(lines) == 1, output
        return json.loads(lines[0])

    def integer(self, expression):
        value = f"gdb.parse_and_eval({expression!r})"
        return int(self.run(f"python print(int({value}.cast(gdb.lookup_type('long long'))))"))


def gdb_path():
    return os.environ.get("GDB", "gdb")


def live(*program, gdb=None, **options):
    """gdb on a program and its arguments, not yet started."""
    arguments = ["--args", *program] if program else []
    return Debugger([gdb or gdb_path(), "-nx", "-q", *arguments], **options)


def replay(trace, *rr_options, env=None, **options):
    """gdb at the start of a recording, or wherever `rr_options` put it."""
    command = [rr(), "replay", "-d", gdb_path(), *rr_options, trace, "--", "-nx", "-q"]
    return Debugger(command, env={**replay_environment(trace), **(env or {})}, **options)

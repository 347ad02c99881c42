"""gdb on a real terminal, where Ctrl-C is a key and reaches every foreground process."""

import fcntl
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

from rig import ROOT
from rig.debugger import gdb_path
from rig.record import replay_environment, rr

PROMPT = "(rr) "


class Terminal:
    """Use it in a `with`."""

    def __init__(self, trace):
        self.fd, theirs = pty.openpty()
        quiet = {"TERM": "dumb", "XDG_CONFIG_HOME": os.devnull, "DEBUGINFOD_URLS": ""}
        self.process = subprocess.Popen(
            [rr(), "replay", "-d", gdb_path(), trace, "--", "-nx", "-q", "-iex", "set height 0"],
            env={**os.environ, **quiet, **replay_environment(trace)},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(theirs)
        self.read_prompt()
        self.run("set width 0")
        self.run(f"source {ROOT}/jitsrc.py")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.fd)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def read(self, seconds, until=PROMPT):
        """What appears within `seconds`, or up to the end of `until`."""
        text, deadline = "", time.monotonic() + seconds
        while not text.endswith(until):
            if not select.select([self.fd], [], [], max(0, deadline - time.monotonic()))[0]:
                break
            text += os.read(self.fd, 1 << 16).decode(errors="replace")
        assert not re.search("Traceback|Python Exception", text), text
        return text

    def read_prompt(self, seconds=120):
        text = self.read(seconds)
        assert text.endswith(PROMPT), text
        return text.removesuffix(PROMPT)

    def run(self, command):
        """What the command printed, without its echo."""
        self.type(command + "\n")
        return self.read_prompt().partition("\n")[2].strip()

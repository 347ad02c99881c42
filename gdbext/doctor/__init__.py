"""The checks of `jitsrc doctor`. Each tries the real thing, where that can be done."""

import subprocess
from typing import NamedTuple

OK, WARN, FAIL = "ok", "warn", "FAIL"
SECONDS = 60


class Finding(NamedTuple):
    level: str
    subject: str
    detail: str
    remedy: str = ""


def attempt(*command: str) -> tuple[bool, str]:
    """Whether the command succeeded, and all that it printed or else why it did not run."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=SECONDS,
        )
    except OSError as error:
        return False, f"{command[0]}: {error.strerror}"
    except subprocess.TimeoutExpired:
        return False, f"{command[0]} did not finish in {SECONDS} s"
    return not done.returncode, done.stdout.strip()


def first_line(text: str) -> str:
    return text.partition("\n")[0] or "it failed, and printed nothing"

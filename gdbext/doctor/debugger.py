"""Checks gdb, and jitsrc inside it: gdb's Python need not be the one that runs this."""

import json
import re
from collections.abc import Iterator

from . import FAIL, OK, WARN, Finding, attempt, first_line

OLDEST_GDB = 13
OLDEST_PYTHON = (3, 10)
MARK = "jitsrc doctor: "
INSTALL = "Install gdb 13 or later with Python 3.10 or later, as Debian 12 has."


def inside() -> None:
    """Runs in gdb, and prints what it finds there."""
    from .. import UserError, __version__, extension

    try:
        from ..session import patterns
    except UserError as error:
        findings = [Finding(FAIL, "extension", str(error))]
    else:
        table = patterns.table()
        files = ", ".join(file.path for file in table.files)
        findings = [
            Finding(OK, "extension", f"{__version__} in {extension.PACKAGE}"),
            Finding(OK, "patterns", f"{len(table.patterns)} from {files}"),
            *(Finding(FAIL, "patterns", problem) for problem in table.problems()),
        ]
    print(MARK + json.dumps(findings))


def check(gdb: str, source: str) -> Iterator[Finding]:
    ran, output = attempt(gdb, "--version")
    version = re.match(r"GNU gdb (?:\(.*\) )?\D*(\d+)", output)
    if not ran or not version:
        yield Finding(FAIL, "gdb", first_line(output), INSTALL)
        return
    if int(version[1]) < OLDEST_GDB:
        yield Finding(FAIL, "gdb", first_line(output), INSTALL)
    else:
        yield Finding(OK, "gdb", first_line(output))

    if "--without-expat" in attempt(gdb, "--configuration")[1]:
        detail = "has no XML, so rr's registers fail with \"'g' packet reply is too long\""
        yield Finding(FAIL, "gdb", detail, "For rr, use a gdb built with expat, such as Debian's.")

    _, output = attempt(gdb, "-nx", "-batch", "-ex", "python import sys; print(sys.version)")
    python = re.search(r"^(\d+)\.(\d+)\S*", output, re.M)
    if not python or (int(python[1]), int(python[2])) < OLDEST_PYTHON:
        yield Finding(FAIL, "gdb's Python", python[0] if python else first_line(output), INSTALL)
        return
    yield Finding(OK, "gdb's Python", python[0])

    # With the user's own start-up files, which may load jitsrc and name a pattern file.
    loaded = f"python import sys; 'jitsrc_gdb' in sys.modules and print('{MARK}loaded')"
    ask = "python from jitsrc_gdb.doctor.debugger import inside; inside()"
    _, output = attempt(gdb, "-batch", "-ex", loaded, "-ex", source, "-ex", ask)
    if f"{MARK}loaded" not in output:
        remedy = "Run `jitsrc gdbinit >> ~/.gdbinit`."
        yield Finding(WARN, ".gdbinit", "does not load jitsrc", remedy)
    elif other := re.search("^jitsrc is already loaded from (.*), ", output, re.M):
        remedy = f"To use this one, replace its line with `{source}`."
        yield Finding(WARN, ".gdbinit", f"loads another jitsrc, in {other[1]}", remedy)
    else:
        yield Finding(OK, ".gdbinit", "loads jitsrc")
    if report := re.search(rf"{MARK}(\[.*)", output):
        yield from (Finding(*fields) for fields in json.loads(report[1]))
    else:
        cause = output.rpartition("\n")[2]
        yield Finding(FAIL, "extension", cause, f"See what `{gdb} -ex '{source}'` prints.")

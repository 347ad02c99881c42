"""The table of system calls, against the kernel's headers."""

import re
import subprocess

import pytest
from rig import ROOT

TABLE = re.findall(
    r'\{"(\w+)", \{(.*?)\}, CALL_\w+\},', (ROOT / "native/trace/syscalls.c").read_text()
)
AARCH64 = "#define __ARCH_WANT_NEW_STAT\n#define __ARCH_WANT_SET_GET_RLIMIT\n"
HEADERS = [
    "#include <asm/unistd_32.h>\n",
    "#include <asm/unistd_64.h>\n",
    f"{AARCH64}#include <asm-generic/unistd.h>\n",
]


@pytest.mark.parametrize("column", range(3), ids=["x86", "x86-64", "aarch64"])
def test_every_number(column):
    source = HEADERS[column] + "".join(f"__NR_{name}\n" for name, _ in TABLE)
    expanded = subprocess.check_output(["cc", "-E", "-P", "-"], input=source, text=True, timeout=60)
    kernel = [int(word) if word.isdigit() else -1 for word in expanded.split()[-len(TABLE) :]]
    ours = [int(numbers.split(",")[column]) for _, numbers in TABLE]
    assert len(TABLE) > 100
    assert [name for (name, _), a, b in zip(TABLE, ours, kernel, strict=True) if a != b] == []

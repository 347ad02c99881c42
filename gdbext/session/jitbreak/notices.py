"""Tells the user of each stop that has been, or will be, missed."""

import gdb

from ...report.escape import printable


def warn(message: str) -> None:
    gdb.write(f"warning: jitbreak: {printable(message)}\n", gdb.STDERR)


def cannot_go_back(wanted: int, free: int) -> None:
    warn(
        f"cannot go backwards with {wanted} functions to stop at: each takes a hardware "
        f"breakpoint, and {max(free, 0)} are free. Use a narrower pattern, or `disable` or "
        "`delete` some breakpoints and watchpoints."
    )


def starved(name: str, others: int) -> None:
    warn(
        f"will not stop in {name}{f' and {others} more' if others else ''}: the code cannot be "
        "written, and no hardware breakpoint is left. Use a narrower pattern, or have the engine "
        "keep its code writable (.NET: DOTNET_EnableWriteXorExecute=0)."
    )


def late(name: str, sees_writes: bool, result: str) -> None:
    if sees_writes:
        warn(f"{name} was not announced through libc's write or stdio, {result}.")
    else:
        warn(
            f"{name} was announced unseen, {result}. gdb has no symbol for libc's write; "
            "check `info sharedlibrary` and `set sysroot`, or do not strip a static program."
        )


def replaced(name: str) -> None:
    warn(f"the engine stored other code over {name}, so it is no longer a stop.")


def patched(name: str, registers: int) -> None:
    warn(
        f"the engine patched the start of {name}, so calls may have been missed. "
        f"Hardware breakpoints prevent that for up to {registers} functions."
    )

"""What kind of target gdb has, and small reads of it."""

import functools
import os
from collections.abc import Callable
from typing import Literal

import gdb


def ask(packet: str) -> bytes:
    """The remote stub's reply. Empty if it does not know the packet, or there is no stub."""
    connection = gdb.selected_inferior().connection
    if not isinstance(connection, gdb.RemoteTargetConnection):
        return b""
    # gdb 13 leaks a packet that is a str, and gives None for an empty reply.
    return connection.send_packet(packet.encode()) or b""


def _rr_command(stub: Callable[[str], bytes], command: str, thread: int) -> str:
    plain = rr_takes_plain_commands(gdb.selected_inferior().connection_num)
    reply = stub(f"qRRCmd:{command}:{thread}" if plain else f"qRRCmd:{command.encode().hex()}")
    return bytes.fromhex(reply.decode()).decode()


@functools.lru_cache(maxsize=8)
def rr_takes_plain_commands(connection: int | None) -> bool:
    """Before 5.8, rr wants them in hex."""
    reply = ask(f"qRRCmd:when:{gdb.selected_thread().ptid[1]}")
    return b" event: " in bytes.fromhex(reply.decode())


def rr_number(stub: Callable[[str], bytes], command: str, thread: int) -> int:
    """The number that one of rr's `when` commands prints."""
    return int(_rr_command(stub, command, thread).split()[-1])


def rr_event(stub: Callable[[str], bytes], thread: int) -> int:
    """The event that is being replayed."""
    reply = _rr_command(stub, "when", thread)
    return int(reply.split()[-1]) + reply.startswith("Completed")


def kind() -> str:
    """native, core, rr, qemu, remote or none."""
    connection = gdb.selected_inferior().connection
    return _kind(connection.num, connection.type) if connection else "none"


@functools.lru_cache(maxsize=8)
def _kind(connection: int, type_name: str) -> str:
    if "remote" not in type_name:
        return "core" if type_name == "core" else "native"
    if ask("qqemu.sstepbits"):
        return "qemu"
    return "rr" if ask(f"qRRCmd:when:{gdb.selected_thread().ptid[1]}") else "remote"


def host_pid() -> int | None:
    """The process that /proc shows for the target, or None if it is not on this machine."""
    inferior = gdb.selected_inferior()
    if kind() == "native":
        return inferior.pid
    if kind() == "rr":
        return rr_number(ask, "when-tid", gdb.selected_thread().ptid[1])
    # qemu-user may call its process 1, but it gives the threads their real ids.
    pid = min(inferior.threads(), key=lambda t: t.num).ptid[1] if kind() == "qemu" else inferior.pid
    program = os.path.basename(inferior.progspace.filename or "")
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            words = [os.readlink(f"/proc/{pid}/exe"), *os.fsdecode(file.read()).split("\0")]
    except OSError:
        return None
    if kind() == "qemu":
        return pid if any("qemu" in word for word in words) else None
    return pid if kind() == "remote" and program in map(os.path.basename, words) else None


def read(address: int, size: int) -> bytes | None:
    try:
        # Newer gdbs refuse to read nothing.
        return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""
    except (gdb.MemoryError, OverflowError):
        return None


def word_size() -> int:
    return gdb.lookup_type("char").pointer().sizeof


def byte_order() -> Literal["big", "little"]:
    integer = gdb.selected_inferior().architecture().integer_type(16)
    return "little" if int(gdb.Value(b"\1\0", integer)) == 1 else "big"

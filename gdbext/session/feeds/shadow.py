"""A second replay of the recording that the user is in, which they never see.

It only goes forwards and writes to no JIT code, and what it learns holds wherever the user goes.
"""

import contextlib
import os
import re
import select
import signal
import socket
import subprocess
from typing import NamedTuple

import gdb

from ... import UserError
from . import target
from .files import read_proc

# Options of `rr replay` that say where to start and whom to talk to.
DROPPED = ("-e", "--goto-exit", "-k", "--keep-listening", "--fullname")
DROPPED_WITH_VALUE = (
    *(f"-{letter}" for letter in "dfgiophstx"),
    *("--debugger", "--onfork", "--goto", "--interpreter", "--debugger-option", "--onprocess"),
    *("--dbghost", "--dbgport", "--trace", "--gdb-x", "--tty", "--stats"),
)
KEPT_WITH_VALUE = ("-A", "--microarch", "--resource-path", "--log")
SLICE = 0.05  # Seconds that it runs before being asked where it is.


class Server(NamedTuple):
    """How the user's rr was started."""

    program: str
    arguments: list[str]  # Up to the options of `replay` that do not depend on the debugger.
    environment: dict[str, str]
    directory: str
    trace: str


def portable(arguments: list[str]) -> list[str]:
    split = arguments.index("replay") if "replay" in arguments else 1
    kept, rest = [*arguments[:split], "replay"], iter(arguments[split:])
    for word in rest:
        if word == "--":
            break
        if word in DROPPED_WITH_VALUE:
            next(rest, None)
        elif word in KEPT_WITH_VALUE:
            kept += word, next(rest, "")
        elif word[:1] == "-" and not {word[:2], word.partition("=")[0]} & {
            *DROPPED,
            *DROPPED_WITH_VALUE,
        }:
            kept.append(word)
    return kept


def find_server() -> Server:
    """It is the tracer of the replayed process."""
    tracer = re.search(r"^TracerPid:\s*(\d+)", read_proc(target.host_pid() or 0, "status"), re.M)
    pid = int(tracer[1]) if tracer else 0
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            trace, name = os.path.split(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
            if name == "events":
                variables = (v.partition("=") for v in read_proc(pid, "environ").split("\0") if v)
                return Server(
                    os.readlink(f"/proc/{pid}/exe"),
                    portable(read_proc(pid, "cmdline").split("\0")[:-1]),
                    {name: value for name, _, value in variables},
                    f"/proc/{pid}/cwd",
                    trace,
                )
    raise UserError("rr is not on this machine; copy its perf map and `set jitsrc names FILE`.")


class Shadow:
    """Speaks gdb's remote protocol to an rr of its own."""

    def __init__(self, server: Server, pid: int, event: int) -> None:
        """Starts once `event` is over, in process `pid`."""
        self.pid = pid
        self.thread = pid
        self._incoming = b""
        self._socket: socket.socket | None = None
        self._breakpoints: set[int] = set()
        self._kind = 4 if gdb.selected_inferior().architecture().name() == "aarch64" else 1
        where = ["-q", "-h", "127.0.0.1", "-s", "0", "-f", str(pid), "-g", str(max(event, 1))]
        self._process = subprocess.Popen(
            [*server.arguments, *where, server.trace],
            executable=server.program,
            env=server.environment,
            cwd=server.directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # The user's Ctrl-C is not for it.
        )
        try:
            self._socket = socket.create_connection(("127.0.0.1", self._port()))
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.ask("QStartNoAckMode")
            self._socket.sendall(b"+")
            self.ask("qSupported:multiprocess+")
        except BaseException:
            self.close()
            raise

    def _port(self) -> int:
        assert self._process.stdout
        last = b""
        for line in self._process.stdout:
            if found := re.search(rb"127\.0\.0\.1:(\d+)|gdb-remote (\d+)", line):
                return int(found[1] or found[2])
            last = line.strip() or last
        raise UserError(f"a second replay, to read them, failed: {last.decode(errors='replace')}")

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _send(self, packet: str) -> None:
        assert self._socket
        self._socket.sendall(b"$%s#%02x" % (packet.encode(), sum(packet.encode()) & 0xFF))

    def _receive(self) -> bytes:
        assert self._socket
        while not 0 <= (end := self._incoming.find(b"#")) <= len(self._incoming) - 3:
            data = self._socket.recv(1 << 20)
            if not data:
                raise UserError("a second replay, to read them, ended early.")
            self._incoming += data
        packet, self._incoming = self._incoming[:end], self._incoming[end + 3 :]
        return packet.partition(b"$")[2]

    def ask(self, packet: str) -> bytes:
        self._send(packet)
        return self._receive()

    def read(self, address: int, size: int) -> bytes:
        """As much as can be read."""
        reply = self.ask(f"m{address:x},{size:x}")
        return b"" if len(reply) % 2 else bytes.fromhex(reply.decode())

    def register(self, number: int) -> int:
        return int.from_bytes(bytes.fromhex(self.ask(f"p{number:x}").decode()), "little")

    def break_at(self, addresses: set[int]) -> None:
        for address in self._breakpoints - addresses:
            self.ask(f"z0,{address:x},{self._kind}")
        self._breakpoints &= addresses
        for address in addresses - self._breakpoints:
            if self.ask(f"Z0,{address:x},{self._kind}") == b"OK":
                self._breakpoints.add(address)

    def _stopped(self, reply: bytes) -> bool:
        """False if the process has ended, or become another program."""
        found = re.match(rb"T(..).*?thread:(?:p\w+\.)?(\w+)", reply)
        if not found or found[1] == b"09" or b"exec:" in reply:
            return False
        self.thread = int(found[2], 16)
        self.ask(f"Hgp{self.pid:x}.{self.thread:x}")
        return True

    def step_over(self, address: int) -> bool:
        wanted = set(self._breakpoints)
        self.break_at(wanted - {address})
        going = self._stopped(self.ask(f"vCont;s:p{self.pid:x}.{self.thread:x}"))
        self.break_at(wanted if going else self._breakpoints)
        return going

    def run(self) -> bool:
        """Runs to a breakpoint or a signal, or for a short while."""
        assert self._socket
        self._send("vCont;c")
        if select.select([self._socket], [], [], SLICE)[0]:
            return self._stopped(self._receive())
        self._socket.sendall(b"\x03")
        stop = self._receive()
        # If it had just stopped by itself, the interrupt gets a reply of its own.
        self._send("qC")
        while self._receive()[:1] == b"T":
            pass
        return self._stopped(stop)

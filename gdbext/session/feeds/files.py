"""The perf maps and jitdumps of a live process or a core, followed as they grow."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterator

import gdb

from ... import UserError
from ..._native import MAX_FEEDS, FunctionTable
from . import Feed, Outlet, Stream, is_feed, stdio, target

CHUNK = 1 << 20
TAIL = 4096
MAX_SIZE = 16 << 30


class Rewritten(Exception):
    """A file has been cut short or replaced, so what was read from it no longer holds."""


class File:
    """One feed, and how much of it has been read."""

    def __init__(self, feed: Feed, route: str, identity: tuple[int, int]) -> None:
        self.feed = feed
        self.route = route  # A path by which gdb can open it.
        self.identity = identity
        self.descriptor: int | None = None  # The target's.
        self.size = 0
        self.sealed = False  # Its last line was taken as whole, though it has no newline.
        self._tail = b""  # The last bytes read.
        self._modified = 0

    def _is_rewritten(self, file: int, status: os.stat_result) -> bool:
        if status.st_size < self.size:
            return True
        if self.descriptor is not None or not self.size:
            return False
        if status.st_size == self.size:
            return status.st_mtime_ns != self._modified
        # HotSpot writes its whole map afresh each time that it is asked for one.
        tail = os.pread(file, len(self._tail), self.size - len(self._tail))
        return self.sealed or tail != self._tail

    def follow(self, table: FunctionTable, stream: Stream | None = None) -> int:
        """Reads what is new, in the file and in the target's `stream`. Returns where that ends."""
        with contextlib.suppress(FileNotFoundError), open(self.route, "rb", buffering=0) as opened:
            file = opened.fileno()
            status = os.fstat(file)
            if (status.st_dev, status.st_ino) != self.identity:
                if self.descriptor is None:
                    raise Rewritten
                return self.size  # The target has closed it, and used the descriptor again.
            if self._is_rewritten(file, status):
                raise Rewritten
            if status.st_size > MAX_SIZE:
                raise UserError(f"{self.feed.path} is over {MAX_SIZE >> 30} GiB; cut it down.")
            self._modified = status.st_mtime_ns
            while self.size < status.st_size and (data := os.pread(file, CHUNK, self.size)):
                table.write(self.feed.number, self.size, data)
                self.size += len(data)
                self._tail = data[-TAIL:]
            if stream and stream.size:
                head, flushed = stdio.head(stream), self.size - stream.size
                if flushed < 0 or os.pread(file, len(head), flushed) != head:
                    return stdio.pour(stream, table, self.feed.number, self.size)
        return self.size

    def seal(self, table: FunctionTable) -> None:
        """For a file that nothing is writing: an editor may have left off the last newline."""
        if not self._tail.endswith(b"\n"):
            table.write(self.feed.number, self.size, b"\n")
            self.sealed = True


def regular_file(route: str) -> os.stat_result | None:
    try:
        status = os.stat(route)
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def read_proc(pid: int, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


class Files:
    """Fills a table from the files of the selected inferior."""

    def __init__(self, named: str) -> None:
        self.table = FunctionTable()
        self.outlets: dict[int, Outlet] = {}
        self._named = named
        self._files: dict[tuple[int, int], File] = {}
        self._pid = target.host_pid()
        self._pids = {self._pid or gdb.selected_inferior().pid}
        self._directories = {"/tmp"}
        self._started = 0.0
        if self._pid:
            namespaces = re.search(r"^NSpid:(.*)", read_proc(self._pid, "status"), re.MULTILINE)
            self._pids.update(map(int, namespaces[1].split() if namespaces else ()))
            if fields := read_proc(self._pid, "stat").rpartition(")")[2].split():
                age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / 100
                self._started = time.time() - age - 1

    def close(self) -> None:
        """No file is held open, so there is nothing to do."""

    def feeds(self) -> list[Feed]:
        return [file.feed for file in self._files.values()]

    def is_feed(self, descriptor: int) -> bool:
        if not self._pid:  # Any write may be to the file that the user has named.
            return bool(self._named) or descriptor > 2
        route = f"/proc/{self._pid}/fd/{descriptor}"
        status = regular_file(route)
        if not status:
            return False
        file = self._files.get((status.st_dev, status.st_ino))
        if not file:
            path = os.readlink(route).removesuffix(" (deleted)")
            named = regular_file(self._named)
            if not (is_feed(path, self._pids) or (named and os.path.samestat(named, status))):
                return False
            file = self._adopt(path, route, status)
        if file:
            # This route also works in another mount namespace, and once the file is deleted.
            file.route, file.descriptor = route, descriptor
        return bool(file)

    def _adopt(self, path: str, route: str, status: os.stat_result) -> File | None:
        identity = (status.st_dev, status.st_ino)
        if identity not in self._files and len(self._files) + 1 < MAX_FEEDS:
            self._files[identity] = File(Feed(len(self._files) + 1, path), route, identity)
        return self._files.get(identity)

    def _likely_paths(self) -> Iterator[str]:
        """Where an engine that has closed its feed may have left it."""
        directories = self._directories
        if self._pid:
            # Each engine has its own variable for the directory, so try every one.
            values = (v.partition("=")[2] for v in read_proc(self._pid, "environ").split("\0"))
            directories.update(v for v in values if v.startswith("/") and ":" not in v)
            with contextlib.suppress(OSError):
                directories.add(os.readlink(f"/proc/{self._pid}/cwd"))
            # A jitdump is mapped once, for perf to find it by.
            maps = read_proc(self._pid, "maps")
            if ".dump" in maps:
                mapped = re.findall(r" (/.*\.dump)$", maps, re.MULTILINE)
                yield from (path for path in mapped if is_feed(path, self._pids))
        for directory in sorted(directories):
            for pid in self._pids:
                yield f"{directory}/perf-{pid}.map"
                yield f"{directory}/jit-{pid}.dump"

    def _discover(self) -> None:
        root = f"/proc/{self._pid}/root"
        if not os.path.isdir(root):  # It is not on this machine, or has ended.
            root = ""
        for file in self._files.values():
            file.descriptor = None
            file.route = file.feed.path if file.feed.path == self._named else root + file.feed.path
        if self._named and (status := regular_file(self._named)):
            self._adopt(self._named, self._named, status)
        with contextlib.suppress(OSError):
            for descriptor in os.listdir(f"/proc/{self._pid}/fd") if self._pid else ():
                self.is_feed(int(descriptor))
        for path in self._likely_paths():
            status = regular_file(root + path)
            # An earlier process with the same id may have left its file behind.
            if status and status.st_mtime >= self._started:
                self._adopt(path, root + path, status)

    def update(self, search: bool = True) -> None:
        if search or not self._pid:
            self._discover()
        open_files = {file.descriptor for file in self._files.values()}
        streams = stdio.streams({fd for fd in open_files if fd is not None})
        self.outlets = {}
        try:
            for file in self._files.values():
                if file.descriptor is not None:
                    stream = streams.get(file.descriptor)
                    size = file.follow(self.table, stream)
                    self.outlets[file.descriptor] = Outlet(file.feed.number, size, stream)
                elif file.follow(self.table) and file.feed.path == self._named:
                    file.seal(self.table)
        except Rewritten:
            self.table = FunctionTable()
            self._files.clear()
            self.update()

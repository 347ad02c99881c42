"""What glibc's stdio holds for a file and has not yet written.

jitdump writers buffer, so the file alone lacks the newest functions, which are the likely suspects.
"""

from ..._native import FunctionTable
from . import Stream, symbols, target

# Fields of struct _IO_FILE, in words. It is part of glibc's ABI.
FLAGS, WRITE_BASE, WRITE_POINTER, BUFFER_END, CHAIN, FILENO = 0, 4, 5, 8, 13, 14
UNBUFFERED, LINE_BUFFERED = 0x2, 0x200
MAX_STREAMS = 4096
MAX_PENDING = 1 << 28
HEAD = 64


def streams(descriptors: set[int]) -> dict[int, Stream]:
    """The FILE of each of these descriptors that has one."""
    found: dict[int, Stream] = {}
    heads = symbols.in_libc("_IO_list_all") if descriptors else ()
    if not heads:
        return found
    size, order = target.word_size(), target.byte_order()

    def field(data: bytes, index: int, width: int = size) -> int:
        return int.from_bytes(data[index * size : index * size + width], order)

    address = field(target.read(heads[-1], size) or b"", 0)
    for _ in range(MAX_STREAMS):
        if not address or len(found) == len(descriptors):
            break
        data = target.read(address, (FILENO + 1) * size) or b""
        if (descriptor := field(data, FILENO, 4)) in descriptors:
            base, end = field(data, WRITE_BASE), field(data, BUFFER_END)
            count = field(data, WRITE_POINTER) - base
            delays = not field(data, FLAGS, 4) & (UNBUFFERED | LINE_BUFFERED)
            found[descriptor] = Stream(
                address, delays, base, count * (0 < count <= MAX_PENDING), end
            )
        address = field(data, CHAIN)
    return found


def head(stream: Stream) -> bytes:
    """The start of what it holds. In mid-flush that is in the file too, and is known by this."""
    return target.read(stream.pending, min(stream.size, HEAD)) or b""


def pour(stream: Stream, table: FunctionTable, number: int, offset: int) -> int:
    """Gives the feed what the stream holds, which belongs at `offset`. Returns where it ends."""
    # V8's buffer takes megabytes, so read only what is new.
    had = max(table.status(number)[0] - offset, 0)
    if had < stream.size:
        data = target.read(stream.pending + had, stream.size - had)
        table.write(number, offset + had, data or b"")
    return offset + stream.size

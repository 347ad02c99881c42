"""What glibc's stdio holds for a file and has not yet written.

jitdump writers buffer, so the file alone lacks the newest functions, which are the likely suspects.
"""

from . import Stream, symbols, target

# Fields of struct _IO_FILE, in words. It is part of glibc's ABI.
FLAGS, WRITE_BASE, WRITE_POINTER, CHAIN, FILENO = 0, 4, 5, 13, 14
UNBUFFERED, LINE_BUFFERED = 0x2, 0x200
MAX_STREAMS = 4096
MAX_PENDING = 1 << 28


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
            base, count = field(data, WRITE_BASE), field(data, WRITE_POINTER)
            count -= base
            pending = target.read(base, count) if 0 < count <= MAX_PENDING else b""
            delays = not field(data, FLAGS, 4) & (UNBUFFERED | LINE_BUFFERED)
            found[descriptor] = Stream(address, delays, pending or b"")
        address = field(data, CHAIN)
    return found

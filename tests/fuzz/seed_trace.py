"""seed_trace.py DIRECTORY: fills it with real recordings, in the form that fuzz_trace.c reads."""

import ctypes
import struct
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import ROOT
from rig.record import compile_program, record


def decompress(data):
    brotli = ctypes.CDLL("libbrotlidec.so.1")
    while data:
        packed, size = struct.unpack_from("<II", data)
        block, room = ctypes.create_string_buffer(size), ctypes.c_size_t(size)
        source = data[8 : 8 + packed]
        assert brotli.BrotliDecoderDecompress(
            ctypes.c_size_t(packed), source, ctypes.byref(room), block
        )
        yield block.raw
        data = data[8 + packed :]


def seed(corpus, scratch, buffered):
    source, trace = ROOT / "tests/trace/scenes.c", scratch / "trace"
    program = compile_program(scratch / "scenes", source, flags=["-D_GNU_SOURCE"])
    record(trace, program, scratch, buffered=buffered).check_returncode()
    # Without buffering little of the data file is read, and it would draw most of the mutations.
    names = ["tasks", "mmaps", "events", *["data"] * buffered]
    files = [(trace / "version").read_bytes()]
    files += [b"".join(decompress((trace / name).read_bytes())) for name in names]
    (corpus / f"scenes-{buffered}").write_bytes(
        b"".join(struct.pack("<I", len(f)) + f for f in files)
    )


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for buffering in (False, True):
        with TemporaryDirectory() as directory:
            seed(Path(sys.argv[1]), Path(directory), buffering)

"""Installs gdbext/ as jitsrc_gdb, with the C core as one abi3 module. mk/build.mk compiles it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext


class Make(build_ext):
    def build_extension(self, ext: Extension) -> None:
        make = ["make", "-s", "-f", "mk/build.mk", f"-j{os.cpu_count()}"]
        if not shutil.which("make") or subprocess.call(
            [*make, f"PYTHON={sys.executable}", "build/_native.so"]
        ):
            lines = Path("packages/build.txt").read_text().splitlines()
            needed = " ".join(line.split()[0] for line in lines if line[:1].isalpha())
            raise SystemExit(f"The C core did not build. On Debian: apt install make {needed}")
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("build/_native.so", target)


setup(
    package_dir={"jitsrc_gdb": "gdbext"},
    packages=["jitsrc_gdb", *(f"jitsrc_gdb.{name}" for name in find_packages("gdbext"))],
    package_data={"": ["*.conf", "*.pyi", "*.html"]},
    ext_modules=[Extension("jitsrc_gdb._native", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": Make},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)

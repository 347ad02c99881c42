"""Builds the C core as one abi3 module, and installs gdbext/ as jitsrc_gdb."""

import subprocess
from pathlib import Path

from setuptools import Extension, find_packages, setup

LISTED = Path("native/libraries.txt").read_text().split()
LINKER_OPTIONS = [word for word in LISTED if word.startswith("-")]
LIBRARIES = [word for word in LISTED if word not in LINKER_OPTIONS]


def pkg_config(option: str) -> list[str]:
    return subprocess.check_output(["pkg-config", option, *LIBRARIES], text=True).split()


setup(
    package_dir={"jitsrc_gdb": "gdbext"},
    packages=["jitsrc_gdb", *(f"jitsrc_gdb.{name}" for name in find_packages("gdbext"))],
    package_data={"": ["*.conf", "*.pyi", "*.html"]},
    ext_modules=[
        Extension(
            "jitsrc_gdb._native",
            sources=sorted(map(str, Path("native").rglob("*.c"))),
            include_dirs=["native"],
            define_macros=[("_GNU_SOURCE", None)],
            extra_compile_args=["-std=gnu11", "-fvisibility=hidden", *pkg_config("--cflags")],
            extra_link_args=[*pkg_config("--libs"), *LINKER_OPTIONS],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)

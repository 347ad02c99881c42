"""`python -m jitsrc_gdb`, or `python -m gdbext` in a checkout, is the `jitsrc` program."""

import sys

from .cli import main

sys.exit(main())

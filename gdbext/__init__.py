"""jitsrc: traces JIT-compiled code back to its emitter. Installed as jitsrc_gdb."""


class UserError(Exception):
    """Misuse or bad input. The message is one line that names the cause and the remedy."""

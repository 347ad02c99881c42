"""`set jitsrc ...` and `show jitsrc ...`. Read one with gdb.parameter("jitsrc NAME")."""

import gdb

# name: (type, default, what it is, more help)
SETTINGS: dict[str, tuple[int, object, str, str]] = {
    "index": (
        gdb.PARAM_BOOLEAN,
        True,
        "jumping over write-protected parts of a recording",
        "Turning it off changes no answer; it is for measuring and for finding faults.",
    ),
    "remember": (
        gdb.PARAM_BOOLEAN,
        True,
        "reuse of what earlier searches found",
        "Turning it off changes no answer; it frees the memory and most of the checkpoints.",
    ),
    "patterns": (
        gdb.PARAM_OPTIONAL_FILENAME,
        "",
        "the pattern file that is tried first",
        "It comes before ~/.config/jitsrc/patterns.conf and the bundled patterns.",
    ),
    "names": (
        gdb.PARAM_OPTIONAL_FILENAME,
        "",
        "the extra perf map or jitdump",
        "Those that are called perf-PID.map or jit-PID.dump are found without it.",
    ),
}


class Prefix(gdb.Command):
    """Settings of jitsrc."""

    def __init__(self, verb: str) -> None:
        super().__init__(f"{verb} jitsrc", gdb.COMMAND_DATA, gdb.COMPLETE_NONE, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f"There is no such setting; choose from {', '.join(SETTINGS)}.")
        for name in SETTINGS:
            gdb.write(f"{name}: {gdb.execute(f'show jitsrc {name}', to_string=True)}")


class Setting(gdb.Parameter):
    def __init__(self, name: str) -> None:
        kind, default, self.subject, self.__doc__ = SETTINGS[name]
        self.set_doc = f"Set {self.subject}."
        self.show_doc = f"Show {self.subject}."
        super().__init__(f"jitsrc {name}", gdb.COMMAND_DATA, kind)
        self.value = default

    def get_show_string(self, svalue: str) -> str:
        from ..session.charset import for_host

        return for_host(f"{self.subject[0].upper()}{self.subject[1:]} is {svalue or 'not set'}.")


_defined: list[Setting] = []


def register() -> None:
    if not _defined:  # Defining them again would reset the user's values.
        Prefix("set")
        Prefix("show")
        _defined.extend(Setting(name) for name in SETTINGS)

"""The output of `jitbt` and `info jitsrc stats`."""

METHODS = ("context", "cfi", "exidx", "signal", "analysis", "frame-pointer", "history", "scan")


def stats_text(stats: dict[str, int]) -> str:
    lines = [
        "Frames unwound, by method:",
        *(f"  {method:<14}{stats.get(method, 0):>10}" for method in METHODS[1:]),
        f"Tables: {stats['rows']} rows from {stats['modules']} modules, in {stats['table_bytes']}"
        f" bytes of memory; their sections have {stats['section_bytes']}.",
    ]
    return "".join(f"{line}\n" for line in lines)

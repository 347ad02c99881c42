"""The state of each jitbreak, for `-list`."""

from typing import Any

from . import requests
from .requests import Request
from .run import Run


def describe(request: Request, run: Run | None) -> dict[str, Any]:
    found = request.search(run.names.table) if run and request.handle.enabled else ()
    return {
        "number": request.number,
        "pattern": request.pattern,
        "regex": bool(request.regex),
        "once": request.once,
        "enabled": request.handle.enabled,
        "condition": request.handle.condition,
        "hits": request.hits,
        "functions": [
            {"name": f.name, "address": f"{f.start:#x}", "state": run.sites.state(f.start)}
            for f in found
            if run and f.start in run.sites.wanted
        ],
    }


def describe_all(run: Run | None) -> dict[str, Any]:
    return {"breakpoints": [describe(request, run) for request in requests.existing()]}

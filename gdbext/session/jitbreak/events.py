"""Ties jitbreak to gdb's events. Nothing here runs before the first jitbreak."""

import functools
from collections.abc import Callable
from typing import Any

import gdb

from ... import UserError
from ...report.escape import printable
from .. import functions
from ..feeds import symbols, target
from . import insertion, probe, requests
from .notices import warn
from .run import Run

_run: Run | None = None
_running = False


def _end_run() -> None:
    global _run
    run, _run = _run, None
    if run:
        run.close()


def _current_run() -> Run | None:
    global _run
    names = functions.names() if requests.enabled() else None
    if not names or target.kind() == "core":
        _end_run()
    elif not _run or _run.names is not names:
        _end_run()
        _run = Run(names)
    return _run


def update() -> Run | None:
    """Brings the breakpoints into line with the requests. None if there is nothing to arm."""
    run = _current_run()
    if run:
        try:
            run.prepare(backward=False)
        finally:
            run.rest()
    return run


def _handles(registry: Any) -> Callable[[Callable[[Any], None]], Callable[[Any], None]]:
    def connect(handler: Callable[[Any], None]) -> Callable[[Any], None]:
        @functools.wraps(handler)
        def guarded(event: object = None) -> None:
            try:
                handler(event)
            except (UserError, gdb.error, OSError) as error:
                warn(f"functions may be missed: {error}")

        registry.connect(guarded)
        return handler

    return connect


@_handles(gdb.events.cont)
def _on_resume(_: object) -> None:
    """gdb tells of a resume before it inserts its breakpoints."""
    global _running
    if _running:
        return
    _running = True
    probe.sweep()
    insertion.renew()
    if run := _current_run():
        # reverse-continue changes what `show` says, but not the parameter.
        direction = gdb.execute("show exec-direction", to_string=True) if run.names.replay else ""
        run.resume(backward="Reverse" in direction)


def _announce(run: Run) -> bool:
    """False if the stop is to be silent."""
    request, function = next(iter(run.stopping.items()))
    gdb.set_convenience_variable("_hit_bpnum", request.number)
    shown = not (request.handle.silent or (request.handle.commands or "").startswith("silent\n"))
    if shown:
        thread = gdb.selected_thread()
        who = f"Thread {thread.num} hit " if len(thread.inferior.threads()) > 1 else ""
        kind = "Temporary breakpoint" if request.once else "Breakpoint"
        line = gdb.find_pc_line(function.start)
        where = f" at {line.symtab.filename}:{line.line}" if line.symtab else ""
        text = f"{who}{kind} {request.number}, {function.start:#018x} in {function.name}{where}"
        gdb.write(f"\n{printable(text)}\n")
    for request in run.stopping:
        if request.once:
            request.handle.delete()
    return shown


def _rest(*commands: str) -> None:
    """This must come last: after any command, gdb runs those of the breakpoint that was hit."""
    global _running
    _running = False
    if _run:
        _run.stopping = {}
        _run.rest()
    if lines := [*insertion.release(stopped=True), *commands]:
        gdb.execute("\n".join(lines))


@_handles(gdb.events.stop)
def _on_stop(event: gdb.StopEvent) -> None:
    shown = False
    try:
        if _run:
            shown = bool(_run.stopping) and _announce(_run)
            _run.stopped(unexplained=type(event) is gdb.StopEvent)
    finally:
        _rest(*["display"] * shown)


@_handles(gdb.events.before_prompt)
def _on_prompt(_: object) -> None:
    """A resume that fails is followed by no stop."""
    thread = gdb.selected_thread()
    if _running and not (thread and thread.is_running()):
        _rest()


@_handles(gdb.events.exited)
def _on_exit(event: gdb.ExitedEvent) -> None:
    try:
        if _run and event.inferior.num == _run.names.inferior and hasattr(event, "exit_code"):
            _run.exited()
    finally:
        if _run and event.inferior.num == _run.names.inferior:
            _end_run()
        _rest()


@_handles(gdb.events.new_objfile)
def _on_module(event: gdb.NewObjFileEvent) -> None:
    if not _running or not symbols.is_module(event.new_objfile):
        return
    before, run = _run, _current_run()
    if run and run is before:
        run.modules_changed()
    elif run:  # The process has called exec.
        run.resume(backward=False)

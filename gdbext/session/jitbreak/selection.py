"""Works out which functions are wanted, from the requests and the table of names."""

from .. import functions
from ..functions import Function, Names
from .requests import Request
from .sites import Sites
from .traps import Traps


class Selection:
    """It keeps `sites.wanted`."""

    def __init__(self, names: Names, sites: Sites, traps: Traps) -> None:
        self.requests: list[Request] = []
        self._names, self._sites, self._traps = names, sites, traps
        self._basis: object = None  # What it was last worked out from.
        self._freed: set[Function] = set()  # In a replay, where the table cannot be told.

    def matching(self, address: int) -> list[tuple[Request, Function]]:
        found = [Function(*f) for f in self._names.table.starting(address)]
        return [
            (request, function)
            for request in self.requests
            for function in found
            if request.matches(function.name) and function not in self._freed
        ]

    def _start_over(self) -> None:
        sites, table = self._sites, self._names.table
        self._freed.clear()
        wanted: dict[int, Function] = {}
        for request in self.requests:
            for function in request.search(table, past=sites.backward):
                wanted.setdefault(function.start, function)
        for address, function in list(sites.wanted.items()):
            if wanted.get(address) != function:
                sites.forget(address)
        sites.wanted = wanted
        table.skip_news()

    def take_news(self) -> list[int]:
        """Follows the table. Gives the addresses that are newly wanted."""
        sites, table = self._sites, self._names.table
        basis = (table, tuple(self.requests), sites.backward, functions.jumps())
        if basis != self._basis:
            self._start_over()
            self._basis = basis
            return list(sites.wanted)
        news = {function.start: function for function in map(Function._make, table.news())}
        self._freed.difference_update(news.values())
        fresh = []
        for address in news:
            matching = self.matching(address)
            # Going backwards, an address may have held a wanted function before this one.
            if sites.backward and (address in sites.wanted or not matching):
                continue
            sites.forget(address)
            if self._traps.any_used() and (now := table.at(address)) and now[1] == address:
                self._traps.mend_copy(address, now[0])
            if matching:
                sites.wanted[address] = matching[0][1]
                fresh.append(address)
        return fresh

    def free(self, addresses: list[int]) -> None:
        """Their memory has been unmapped."""
        table = self._names.table
        for address in addresses:
            self._freed.update(map(Function._make, table.starting(address)))
            if not self._names.replay:
                table.forget(address, address + 1)
            self._sites.forget(address)

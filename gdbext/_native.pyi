"""The C core. One section to each file of native/python/."""

# patterns.c

class Patterns:
    def add(self, base: str, hops: int, function: str, source: str, dest: str, origin: str) -> None:
        """Raises ValueError, with the cause, for a bad regex."""
    def matches(self, names: list[str | None]) -> list[str]:
        """The origins of the patterns that match a stack, innermost frame first, in order."""
    def abandoned(self) -> list[str]:
        """The origins of the patterns that have run into the limit on backtracking."""
    def depth(self) -> int:
        """How many frames of a stack the table can look at."""

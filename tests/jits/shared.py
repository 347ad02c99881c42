"""Lets the tests of one file share recordings, and the gdb that replays each."""

import pytest

from .recording import Recording, build, recipes

heavy = pytest.mark.heavy


class Recordings:
    """Keeps one recording open: the last that was asked for."""

    def __init__(self, tmp_path_factory):
        self._directories = tmp_path_factory
        self._key = self._open = None

    def of(self, cases, flags="-O2", sources=(), **options):
        key = cases, flags, sources, options
        if key != self._key:
            self.close()
            directory = self._directories.mktemp("jits")
            self._open = Recording(directory, build(flags, *sources), cases, **options)
            self._key = key
        return self._open

    def with_recipe(self, recipe, flags, quick=False, **options):
        """The recording of the recipe's group, or of all the quick recipes."""
        cases = [r.case for r in recipes() if (r.quick if quick else r.group == recipe.group)]
        return self.of(cases, flags, **options)

    def close(self):
        if self._open:
            self._open.close()
        self._key = self._open = None


def each(selected):
    return pytest.mark.parametrize("recipe", selected, ids=lambda recipe: recipe.case)


def most_checkpoints(result):
    """As docs/how-it-works.md says: the question, the hops, two at the start and eight between.

    How many of the eight a search makes depends on how long its runs take."""
    return 1 + len(result["hops"]) + 2 + 8

import pytest
from jits.record_full import RecordFull


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Gives small JITs under `record full`. The last ones asked for stay open."""
    kept = {}

    def of(machine, flags, cases):
        key = machine, flags, tuple(cases)
        if key not in kept:
            while kept:
                kept.popitem()[1].close()
            kept[key] = RecordFull(tmp_path_factory.mktemp("log"), machine, flags, list(cases))
        return kept[key]

    yield of
    for recording in kept.values():
        recording.close()

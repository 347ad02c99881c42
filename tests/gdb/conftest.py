import pytest
from jits.shared import Recordings


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Recordings of the small JITs in tests/programs/jits."""
    shared = Recordings(tmp_path_factory)
    yield shared
    shared.close()

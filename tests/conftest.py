import numpy as np
import orthofit as of
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def at_each_thread_count():
    """Runs a call at one, two and five threads, and returns the three answers."""
    before = of.get_threads()

    def run(call):
        return [(of.set_threads(count), call())[1] for count in (1, 2, 5)]

    yield run
    of.set_threads(before)

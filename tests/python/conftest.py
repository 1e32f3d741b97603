import pytest
from hypothesis import HealthCheck, settings

import stridewise as sw

# The same examples on every run, however busy the machine is.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def default_thread_count():
    yield
    sw.set_num_threads(0)

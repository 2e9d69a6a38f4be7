import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("HALOCLINE_TEST_DATA")
    if not folder:
        pytest.skip("HALOCLINE_TEST_DATA does not name a folder of public sample files")
    return Path(folder)

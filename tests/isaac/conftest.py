import contextlib

import pytest

# PhysX's schemas count only if they are registered before USD first reads any.
with contextlib.suppress(ImportError):
    import physx_usd_schemas  # noqa: F401

from standins import PROFILES, Kit


@pytest.fixture(params=PROFILES)
def profile(request):
    return request.param


@pytest.fixture
def kit(profile, tmp_path):
    """Isaac Sim with an empty stage. `kit.enable()` starts the extension."""
    with Kit(profile) as running:
        running.settings.set("/exts/halocline.isaac/stage_folder", str(tmp_path / "stages"))
        yield running

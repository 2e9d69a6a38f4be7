import pytest

from halocline import _device


@pytest.fixture
def apart(monkeypatch):
    """As on a GPU, the host sees only what is copied to it."""
    share = _device.Mirror.__init__

    def keep_apart(mirror, array):
        share(mirror, array)
        mirror.shared, mirror.host = False, mirror.host.copy()

    return lambda: monkeypatch.setattr(_device.Mirror, "__init__", keep_apart)

"""Settings as frozen dataclasses, and the strict loading of them."""

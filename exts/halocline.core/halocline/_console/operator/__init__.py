"""The operator console (ground control station): `halocline run --console`."""

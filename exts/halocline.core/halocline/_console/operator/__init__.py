"""The operator's station: `halocline run --console`."""

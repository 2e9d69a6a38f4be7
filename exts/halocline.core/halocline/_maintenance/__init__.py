"""What maintains a checkout: `python -m halocline._maintenance --help`."""

"""Configuration schema: settings as frozen dataclasses, with strict loading and validation."""

"""The product in a browser: the operator's station, and the twin."""

"""Delimited text (CSV, XYZ): dialect detection, heading normalisation, number parsing and reading of rows."""

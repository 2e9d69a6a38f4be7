"""Scene serialisation for the browser's renderer."""

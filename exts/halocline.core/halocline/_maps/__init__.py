"""Maps and measurements of a world."""

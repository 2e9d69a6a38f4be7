"""Maps and measures of a world."""

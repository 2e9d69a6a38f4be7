"""Work that is shared out among processes, or over a Ray cluster."""

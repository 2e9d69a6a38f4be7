"""Our own models of animals. Each faces +x, and is one unit long."""

"""Procedural animal models. Each faces +x, and is one unit long."""

"""USD to settings and triangles, and back."""

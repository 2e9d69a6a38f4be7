"""The renderer: one module for each stage of a picture, and `studio` to run them in turn."""

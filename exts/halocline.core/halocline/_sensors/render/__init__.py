"""The camera ray tracer: one module for each render pass, and `pipeline` to run them in order."""

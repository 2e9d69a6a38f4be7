"""Fish and other swimmers: kernels over arrays."""

"""Compiled kernels. Each has a plain torch version that defines it, and runs where it cannot."""

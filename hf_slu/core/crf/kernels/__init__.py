"""Compiled kernels. Each has a plain torch version that defines it, and that runs where the kernel cannot."""

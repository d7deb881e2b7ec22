"""Metrics, as `evaluate` modules, and reports."""

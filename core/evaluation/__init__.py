"""Metrics and reports on held-out events."""

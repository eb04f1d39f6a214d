"""Measurements of speed and quality. Run them from the checkout, as `python -m bench.NAME`."""

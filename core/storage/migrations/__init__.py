"""Alembic's migrations. A file in `versions` is named `r<revision>_<subject>.py`."""

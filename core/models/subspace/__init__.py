"""Collaborative filtering based on subspace clustering (Wang, Han and Wang 2022)."""

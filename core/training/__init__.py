"""Stages, the executor that runs their shards, and what a training yields."""

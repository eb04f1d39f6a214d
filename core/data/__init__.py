"""Events, ids, the rating scale and histories."""

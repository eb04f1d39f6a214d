"""Our speed beside that of the fastest peers."""

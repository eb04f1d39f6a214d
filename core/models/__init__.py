"""One file per algorithm, one contract, one registry."""

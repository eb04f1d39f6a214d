"""One module for each side of a contest. Each runs in a process, and an environment, of its own."""

"""kbench.trace: a model's operations, grouped as a user would fuse them, timed, and saved to run."""

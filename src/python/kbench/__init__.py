"""The Python that kbench embeds. `survey` runs in a process of its own, and the rest inside a worker."""

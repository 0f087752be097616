"""The side of a row that runs in Python: its tensors, its calls, and the state that each side keeps."""

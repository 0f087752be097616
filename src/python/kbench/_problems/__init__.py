"""PyTorch references: their formats, and the oracle, tolerances and work that follow from them."""

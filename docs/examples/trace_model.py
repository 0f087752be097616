"""Finds where a small model spends its time, and saves its entries to ./traced for kbench to run."""

import kbench
import torch
import torch.nn.functional as F


class Block(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = torch.nn.RMSNorm(width)
        self.up = torch.nn.Linear(width, 4 * width, bias=False)
        self.down = torch.nn.Linear(2 * width, width, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, up = self.up(self.norm(x)).chunk(2, dim=-1)
        return x + self.down(F.silu(gate) * up)


device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Sequential(*(Block(256) for _ in range(4))).to(device)
found = kbench.trace(model, torch.randn(128, 256, device=device))
print(found)
found.save("traced")

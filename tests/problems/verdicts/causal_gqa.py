# Right: ok, with 2.75e11 FLOPs, since half of the scores are masked. Needs a GPU.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, q, k, v):
        return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


class ModelNew(Model):
    pass


def get_inputs():
    return [torch.randn(1, heads, 8192, 128, dtype=torch.bfloat16) for heads in (16, 4, 4)]


def get_init_inputs():
    return []

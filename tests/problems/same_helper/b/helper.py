import torch


def f(x):
    return torch.relu(x)  # wrong

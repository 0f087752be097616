"""Cross entropy with a learned scale for each class. --define BUG plants a fault in the backward pass."""

import torch
import triton
import triton.language as tl

BUG = "none"
rows = 16
classes = 256


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(classes))

    def forward(self, x, target):
        return torch.nn.functional.cross_entropy(x * self.weight, target, reduction="none")


def get_inputs():
    return [torch.randn(rows, classes), torch.randint(classes, (rows,))]


@triton.jit
def log_probabilities(logits):
    shifted = logits - tl.max(logits)
    return shifted - tl.log(tl.sum(tl.exp(shifted)))


@triton.jit
def forward_kernel(x, weight, target, loss, CLASSES: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, CLASSES)
    logs = log_probabilities(tl.load(x + row * CLASSES + columns) * tl.load(weight + columns))
    tl.store(loss + row, -tl.sum(tl.where(columns == tl.load(target + row), logs, 0.0)))


@triton.jit
def backward_kernel(x, weight, target, dloss, dx, dweight, CLASSES: tl.constexpr, BUG: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, CLASSES)
    values, scales = tl.load(x + row * CLASSES + columns), tl.load(weight + columns)
    term = 0.0 if BUG == "missing_term" else tl.where(columns == tl.load(target + row), 1.0, 0.0)
    dlogits = (tl.exp(log_probabilities(values * scales)) - term) * tl.load(dloss + row)
    tl.store(dx + row * CLASSES + columns, dlogits if BUG == "ignored_weight" else dlogits * scales)
    tl.atomic_add(dweight + columns, dlogits * values)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, target):
        loss = x.new_empty(len(x))
        forward_kernel[(len(x),)](x, weight, target, loss, classes)
        ctx.save_for_backward(x, weight, target)
        return loss

    @staticmethod
    def backward(ctx, dloss):
        x, weight, target = ctx.saved_tensors
        dx, dweight = (
            torch.empty_like(x),
            (torch.empty_like if BUG == "unzeroed" else torch.zeros_like)(weight),
        )
        dloss = dloss if BUG == "taken_as_contiguous" else dloss.contiguous()
        backward_kernel[(len(x),)](x, weight, target, dloss, dx, dweight, classes, BUG)
        return dx, dweight, None


class ModelNew(Model):
    def forward(self, x, target):
        return CrossEntropy.apply(x, self.weight, target)

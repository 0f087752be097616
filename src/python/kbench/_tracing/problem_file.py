"""The text of a problem file, in KernelBench's format."""

import ast
import textwrap

import torch

from .._problems.layouts import overlaps
from .program import Input, Program
from .results import Entry


def tensor_expression(given: Input) -> str:
    layout = given.value.layout
    expression = ast.unparse(ast.parse(f"({given.contents.expression}).to(torch.{layout.dtype})"))
    own = torch.empty_strided(layout.own_shape, layout.strides, device="meta")
    if not own.is_contiguous() and not overlaps(own):
        empty = f"torch.empty_strided({list(own.shape)}, {list(own.stride())}, dtype=torch.{layout.dtype})"
        expression = f"{empty}.copy_({given.contents.expression})"
    return expression if layout.own_shape == layout.shape else f"{expression}.expand({list(layout.shape)})"


def block(lines: list[str], depth: int) -> str:
    return "".join(f"{'    ' * depth}{line}\n" for line in lines)


def problem_text(entry: Entry, program: Program) -> str:
    def can_be_held(one: Input) -> bool:
        return one.value.layout.own_shape == one.value.layout.shape

    parameters = [
        one
        for one in program.inputs
        if one.value.is_parameter and "float" in one.value.layout.dtype and can_be_held(one)
    ]
    arguments = [one for one in program.inputs if one not in parameters]
    # kbench checks that new inputs give a new result, so a problem cannot have only fixed ones.
    buffers = [] if any(one.contents.is_random for one in arguments) else arguments
    arguments = [one for one in arguments if one not in buffers]
    held = [f"self.{one.name} = torch.nn.Parameter({tensor_expression(one)})" for one in parameters]
    held += [f'self.register_buffer("{one.name}", {tensor_expression(one)})' for one in buffers]
    steps = [f"{one.name} = self.{one.name}" for one in parameters + buffers]
    if program.uses_device and program.inputs:
        steps.append(f"device = {program.inputs[0].name}.device")
    elif program.uses_device:
        held.append('self.register_buffer("on_device", torch.empty(0))')
        steps.append("device = self.on_device.device")
    steps += [*program.statements, f"return {', '.join(program.returned)}"]
    summary = textwrap.fill(f"{', '.join(entry.operations)}, as traced in {', '.join(entry.modules)}.", 100)
    constructor = f"    def __init__(self):\n{block(['super().__init__()', *held], 2)}\n" if held else ""
    inputs = block([f"{one.name} = {tensor_expression(one)}" for one in arguments], 1)
    names = [one.name for one in arguments]
    return f"""{textwrap.indent(summary, "# ")}
import torch

aten = torch.ops.aten
# How often the model calls this, and the share of its time in all those calls.
traced = {{"calls": {entry.calls}, "share": {entry.share:.6f}}}


class Model(torch.nn.Module):
{constructor}    def forward({", ".join(["self", *names])}):
{block(steps, 2)}

def get_inputs():
{inputs}    return [{", ".join(names)}]


def get_init_inputs():
    return []
"""

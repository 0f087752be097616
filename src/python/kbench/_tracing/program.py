"""A group of operations as a function: its inputs, its statements and its results."""

import keyword
import math
from dataclasses import dataclass
from typing import Any

import torch

from .contents import Contents
from .dataflow import Operation, Value
from .grouping import Group, is_sized_by_values, sizing_masks

# Under these names, a problem's dropout is switched off.
PUBLIC_NAMES = {
    "dropout": "torch.dropout",
    "scaled_dot_product_attention": "torch.nn.functional.scaled_dot_product_attention",
}
RANDOM_ONLY_WITH_DROPOUT = (*PUBLIC_NAMES, "lstm", "gru", "rnn_tanh", "rnn_relu")


@dataclass
class Input:
    value: Value
    name: str
    reader: Operation  # the first that takes it

    @property
    def contents(self) -> Contents:
        if self.reader.name == "embedding" and self.value is self.reader.args[1]:
            rows = self.reader.args[0].layout.shape[0]
            return Contents(f"torch.randint({rows}, {list(self.value.layout.own_shape)})", True)
        return self.reader.contents[self.value]


class Program:
    def __init__(self, group: Group) -> None:
        self.operations = group.operations
        self.obstacle = ""  # why it cannot be a problem file
        self.uses_device = False
        created = [value for one in self.operations for value in one.created]
        self.outputs = [
            value for value in created if value.last_use > self.operations[-1].index or self._is_taken(value)
        ]
        self.inputs: list[Input] = []
        self.statements: list[str] = []
        self._names: dict[Value, str] = {}
        self._starts = self._find_starts(set(created))
        for operation in self.operations:
            self._emit(operation)
        self.updated = list(
            dict.fromkeys(
                start
                for one in self.operations
                for value in one.written
                for start in value.lineage()
                if start in self._starts
            )
        )
        self._find_obstacle()

    def _is_taken(self, value: Value) -> bool:
        """By an operation that ran between this group's own."""
        return value.last_use >= 0 and all(one.index != value.last_use for one in self.operations)

    def _find_starts(self, created: set[Value]) -> set[Value]:
        """For each tensor from outside, the last view of it from which all the group's own views are made."""
        common: dict[Value, list[Value]] = {}
        for value in (value for one in self.operations for value in one.operands):
            if value.root not in created:
                lineage = value.lineage()
                common[value.root] = [one for one in common.get(value.root, lineage) if one in lineage]
        return {lineage[0] for lineage in common.values()}

    def _new_name(self, stem: str) -> str:
        taken = {*self._names.values(), "torch", "aten", "device", "self", "training", "out", "result"}
        stem = f"{stem}_" if keyword.iskeyword(stem) or hasattr(torch.nn.Module, stem) else stem
        return next(
            name for name in (stem, *(f"{stem}{n}" for n in range(2, len(taken) + 3))) if name not in taken
        )

    def _name_of(self, value: Value, reader: Operation, parameter: str) -> str:
        if value in self._names:
            return self._names[value]
        if value in self._starts and math.prod(value.layout.shape) == 0:
            self.uses_device = True
            return f"torch.empty({list(value.layout.shape)}, dtype=torch.{value.layout.dtype}, device=device)"
        if value in self._starts:
            is_vague = parameter in ("self", "other", "input", "tensors")
            self._names[value] = self._new_name(
                ("weight" if value.is_parameter else "x") if is_vague else parameter
            )
            self.inputs.append(Input(value, self._names[value], reader))
        elif value.source:
            self._emit(value.source)
        else:  # from torch.empty, whose contents no check could expect
            self.uses_device = True
            self._names[value] = self._new_name("zeros")
            layout = f"{list(value.layout.shape)}, dtype=torch.{value.layout.dtype}"
            self.statements.append(f"{self._names[value]} = torch.zeros({layout}, device=device)")
        return self._names[value]

    def _literal(self, value: Any, reader: Operation, parameter: str) -> str:
        if isinstance(value, Value):
            return self._name_of(value, reader, parameter)
        if isinstance(value, list | tuple):
            return f"[{', '.join(self._literal(item, reader, parameter) for item in value)}]"
        if isinstance(value, torch.device):
            self.uses_device = True
            return "device"
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if not isinstance(
            value, int | float | complex | str | torch.dtype | torch.layout | torch.memory_format | None
        ):
            self.obstacle = f"{reader.name} takes a {type(value).__name__}"
            return "None"
        return repr(value)

    def _emit(self, operation: Operation) -> None:
        parameters = (one.name for one in operation.function._schema.arguments)
        arguments = [
            self._literal(one, operation, name) for one, name in zip(operation.args, parameters, strict=False)
        ]
        arguments += [
            f"{name}={self._literal(one, operation, name)}"
            for name, one in operation.kwargs.items()
            if (name, one) not in (("pin_memory", False), ("layout", torch.strided))
        ]
        own_name = str(operation.function).removesuffix(".default")
        function = PUBLIC_NAMES.get(
            operation.name, own_name if own_name.startswith("aten.") else f"torch.ops.{own_name}"
        )
        targets = []
        for result in operation.results:
            if result and result.source is operation:
                self._names[result] = self._new_name(operation.name.strip("_"))
            targets.append(self._names[result] if result and result.source is operation else "_")
        left = f"[{targets[0]}]" if operation.returns_sequence and len(targets) == 1 else ", ".join(targets)
        self.statements.append(
            f"{'' if set(targets) <= {'_'} else f'{left} = '}{function}({', '.join(arguments)})"
        )

    def _find_obstacle(self) -> None:
        for one in self.operations:
            if (
                torch.Tag.nondeterministic_seeded in one.function.tags
                and one.name not in RANDOM_ONLY_WITH_DROPOUT
            ):
                self.obstacle = f"{one.name} draws random numbers"
            if is_sized_by_values(one) or not all(one.contents[mask].is_mask for mask in sizing_masks(one)):
                self.obstacle = f"the size of the result of {one.name} depends on its input's values"
            if one.function.namespace != "aten":
                self.obstacle = f"{one.function} is no operator of PyTorch's own"
            if not one.is_on_device:
                self.obstacle = "it has tensors on another device"
        if any("complex" in one.layout.dtype for one in (*self.outputs, *self._starts)):
            self.obstacle = "it has complex tensors"
        if not self.updated and all(one.is_all_zeros for one in self.outputs):
            self.obstacle = "its result is all zeros" if self.outputs else "it gives no tensor"

    @property
    def returned(self) -> list[str]:
        return [self._names[one] for one in (*self.outputs, *self.updated) if one in self._names]

    def key(self) -> tuple[Any, ...]:
        """Equal for the calls of one entry."""
        return (*self.statements, *self.returned, *(one.value.layout for one in self.inputs))

    def read_bytes(self) -> float:
        touched = {one.value.root: 0.0 for one in self.inputs}
        for operation in self.operations:
            for value, count in operation.touched_bytes.items():
                if value.root in touched:
                    touched[value.root] += min(count, value.own_bytes)
        return sum(min(touched[one.value.root], one.value.own_bytes) for one in self.inputs)

    def written_bytes(self) -> float:
        updates = {
            value: min(one.touched_bytes[value], value.own_bytes)
            for one in self.operations
            for value in one.written
            if any(start in self.updated for start in value.lineage())
        }
        return sum(one.own_bytes for one in self.outputs) + sum(updates.values())

"""One run of a model as a list of operations, with the tensors that flow between them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakTensorKeyDictionary

from .._hosting.holdings import is_plain
from .._problems.layouts import without_repeats
from .._problems.work import WorkCounter, address_of, named_arguments
from .contents import Contents, contents_of
from .results import Layout
from .running import ModuleCall, Observer, Subject, layout_of

FOREVER = 2**62


class Signature(NamedTuple):
    """Operations that have the same one take the same time."""

    module: str
    operator: str
    layouts: tuple[Layout, ...]


def plain_tensors_in(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor) and is_plain(leaf)]


def signature_of(call: ModuleCall, function: Any, args: Any, kwargs: Any, result: Any) -> Signature:
    return Signature(
        call.path, str(function), tuple(map(layout_of, plain_tensors_in((args, kwargs, result))))
    )


@dataclass(eq=False)
class Value:
    """A tensor. One that an operation updates in place stays the same value."""

    layout: Layout
    own_bytes: int
    is_parameter: bool = False
    source: "Operation | None" = None
    base: "Value | None" = None  # that it is a view of
    # Only a root keeps these.
    last_use: int = -1
    writes: int = 0
    is_unwritten: bool = False  # since torch.empty made it
    is_all_zeros: bool = False

    def lineage(self) -> list["Value"]:
        return [self, *(self.base.lineage() if self.base else [])]

    @property
    def root(self) -> "Value":
        return self.lineage()[-1]


@dataclass(eq=False)
class Operation:
    index: int
    function: Any
    args: Any  # with values in place of tensors, as in kwargs
    kwargs: dict[str, Any]
    call: ModuleCall
    contents: dict[Value, Contents]  # of each operand, before it ran
    written: list[Value]
    signature: Signature = field(init=False)
    results: list[Value | None] = field(default_factory=list)
    first_written: list[Value] = field(default_factory=list)  # that torch.empty made
    returns_sequence: bool = False
    flops: float = 0
    is_work_known: bool = True
    touched_bytes: dict[Value, float] = field(default_factory=dict)
    is_on_device: bool = True

    @property
    def name(self) -> str:
        return str(self.function._overloadpacket.__name__)

    @property
    def operands(self) -> list[Value]:
        return list(self.contents)

    @property
    def created(self) -> list[Value]:
        return self.first_written + [
            one for one in self.results if one and one.source is self and not one.base
        ]

    @property
    def is_free(self) -> bool:
        """A view, or an allocation: it runs no kernel."""
        return any(self.results) and not self.written and not self.created

    def named(self) -> dict[str, Any]:
        """Every argument, by its name in the schema."""
        defaults = {one.name: one.default_value for one in self.function._schema.arguments}
        return {**defaults, **named_arguments(self.function, self.args, self.kwargs)}


def written_by(function: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    if torch.Tag.inplace_view in function.tags:
        return []
    schema = function._schema.arguments
    given = named_arguments(function, args, kwargs)
    return plain_tensors_in(
        [given.get(one.name) for one in schema if one.alias_info and one.alias_info.is_write]
    )


class Recorder(Observer):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.operations: list[Operation] = []
        self.values = WeakTensorKeyDictionary()
        self.contents: dict[tuple[Value, int], Contents] = {}

    def _new_value(self, tensor: torch.Tensor) -> Value:
        own_bytes = without_repeats(tensor).numel() * tensor.itemsize
        self.values[tensor] = value = Value(
            layout_of(tensor), own_bytes, isinstance(tensor, torch.nn.Parameter)
        )
        return value

    def _value_of(self, leaf: Any) -> Any:
        if not (isinstance(leaf, torch.Tensor) and is_plain(leaf)):
            return leaf
        known = self.values.get(leaf)
        if known and known.layout == layout_of(leaf):
            return known
        if known:  # reshaped in place, which a problem must not do to its inputs
            known.root.last_use = FOREVER
        return self._new_value(leaf)

    def _contents_of(self, tensor: torch.Tensor) -> Contents:
        value = self.values[tensor]
        key = (value, value.root.writes)
        if key not in self.contents:
            self.contents[key] = contents_of(tensor)
        return self.contents[key]

    def _result_of(self, operation: Operation, tensor: Any, operands: list[torch.Tensor]) -> Value | None:
        if not (isinstance(tensor, torch.Tensor) and is_plain(tensor)):
            return None
        if any(tensor is one for one in operands):
            known: Value = self._value_of(tensor)
            return known
        value = self._new_value(tensor)
        value.base = next(
            (self.values[one] for one in operands if address_of(one) == address_of(tensor)), None
        )
        value.is_parameter = bool(value.base and value.base.is_parameter)
        # A kernel that PyTorch does not see may fill it, so to an entry it is an input.
        value.is_unwritten = "empty" in operation.name
        value.source = None if value.is_unwritten else operation
        value.is_all_zeros = not (value.base or value.is_unwritten or has_nonzero(tensor))
        return value

    def observe(self, function: Any, args: Any, kwargs: Any) -> Any:
        tensors, written = plain_tensors_in((args, kwargs)), written_by(function, args, kwargs)
        own_args, own_kwargs = tree_map(self._value_of, (args, kwargs))
        contents = {self.values[one]: self._contents_of(one) for one in tensors}
        operation = Operation(
            len(self.operations),
            function,
            own_args,
            own_kwargs,
            self.call,
            contents,
            [self.values[one] for one in written],
        )
        self.operations.append(operation)
        with WorkCounter({str(address_of(one)): one for one in tensors}) as counter:
            result = function(*args, **kwargs)
        # The counter splits an operator up, which can turn a view into a copy.
        if function.namespace == "aten" and not function._schema.is_mutable:
            result = function(*args, **kwargs)
        operation.signature = signature_of(self.call, function, args, kwargs, result)
        operation.flops = counter.flops
        operation.is_work_known = function.namespace == "aten" and not counter.uncounted
        operation.touched_bytes = {self.values[one]: counter.touched[str(address_of(one))] for one in tensors}
        operation.returns_sequence = isinstance(result, tuple | list)
        leaves = result if operation.returns_sequence else [result]
        operation.results = [self._result_of(operation, leaf, tensors) for leaf in leaves]
        sized = [one for one in tensors if one.dim() > 0]
        operation.is_on_device = all(one.device == self.device for one in sized + plain_tensors_in(result))
        for value in () if operation.is_free else operation.operands:
            value.root.last_use = max(value.root.last_use, operation.index)
        for value in operation.written:
            operation.first_written += [value.root] if value.root.is_unwritten else []
            value.root.writes += 1
            value.root.is_unwritten = value.root.is_all_zeros = False
        return result


def has_nonzero(tensor: torch.Tensor) -> bool:
    return bool((tensor.view(torch.uint8) if tensor.itemsize == 1 else tensor).any())


def record(subject: Subject) -> Recorder:
    recorder = Recorder(subject.device)
    kept = subject.run(recorder)
    for value in recorder.values.values():  # those that outlive the call
        value.root.last_use = FOREVER
    del kept
    return recorder

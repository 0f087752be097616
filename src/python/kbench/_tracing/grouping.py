"""Which operations make one entry: a large one alone, or a run of small ones that a user would fuse."""

from collections import Counter
from dataclasses import dataclass

from .dataflow import Operation, Value
from .running import ModuleCall

# A library has one kernel for each, though they have no GEMM.
WHOLE_OPERATORS = ("layer_norm", "rms_norm", "group_norm", "softmax", "log_softmax")
# The size of their results depends on how many elements are nonzero, or on more than that.
SIZED_BY_MASK = ("nonzero", "nonzero_numpy", "argwhere", "masked_select")
SIZED_BY_VALUES = ("unique", "bincount", "repeat_interleave.Tensor", "repeat_interleave.self_Tensor")


@dataclass
class Group:
    call: ModuleCall
    operations: list[Operation]

    def produces(self, values: list[Value]) -> bool:
        own = {value.root for one in self.operations for value in (*one.created, *one.written)}
        return any(value.root in own for value in values)

    def must_precede(self, later: Operation) -> bool:
        read = {value.root for one in self.operations for value in one.operands}
        return self.produces(later.operands) or any(value.root in read for value in later.written)


def sizing_masks(operation: Operation) -> list[Value]:
    """The operands whose count of nonzero elements sizes its result."""
    if operation.name in SIZED_BY_MASK or str(operation.function) == "aten.where.default":
        return operation.operands[-1:]
    is_indexing = operation.name.startswith("index") and "indices" in operation.named()
    indices = operation.named()["indices"] if is_indexing else []
    return [one for one in indices if isinstance(one, Value) and one.layout.dtype == "bool"]


def is_sized_by_values(operation: Operation) -> bool:
    return any(name in str(operation.function) for name in SIZED_BY_VALUES)


def stands_alone(operation: Operation) -> bool:
    is_large = operation.flops > 0 or not operation.is_work_known or operation.name in WHOLE_OPERATORS
    # The host waits for these, so no kernel can span them.
    is_waited_for = not any(operation.results) and not operation.written
    is_sized_late = bool(sizing_masks(operation)) or is_sized_by_values(operation)
    return is_large or is_waited_for or is_sized_late or not operation.is_on_device


def group(operations: list[Operation]) -> list[Group]:
    working = [one for one in operations if not one.is_free]
    counts = Counter(one.call for one in working)
    groups: list[Group] = []
    open_runs: dict[ModuleCall, Group] = {}
    previous = None
    for operation in working:
        call, is_alone = operation.call, stands_alone(operation)
        # A module of one small operation, such as an activation, is a step of its parent's.
        if (
            not is_alone
            and counts[call] == 1
            and not call.has_children
            and call.parent
            and call.parent.parent
        ):
            call = call.parent
        run = None if is_alone else open_runs.get(call)
        # A run goes on past other entries that do not need it, as silu(gate) does past the GEMM for `up`.
        if run is None or not (run is previous or run.produces(operation.operands)):
            run = Group(call, [])
            groups.append(run)
        open_runs = {
            owner: other
            for owner, other in open_runs.items()
            if other is run or not other.must_precede(operation)
        }
        if not is_alone:
            open_runs[call] = run
        run.operations.append(operation)
        previous = run
    return groups

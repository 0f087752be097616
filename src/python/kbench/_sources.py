"""Users' Python files: their top-level sizes, and running them as modules."""

import ast
import importlib.util
import itertools
import linecache
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from .errors import UsageError

Size = bool | int | float

# A problem may state these, which are no sizes.
STATEMENTS = ("flops", "bytes", "input_range")
LIBRARY_FOLDERS = tuple(
    f"{folder}/"
    for folder in (
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
        Path(__file__).parent,
    )
)

_module_numbers = itertools.count()


def is_installed(path: str) -> bool:
    """Whether a file is a library's or Python's own, and so none of the user's."""
    return path.startswith((*LIBRARY_FOLDERS, "<frozen", "<built in>"))


def read_source(path: str) -> str:
    try:
        return importlib.util.decode_source(Path(path).read_bytes())
    except (OSError, SyntaxError, UnicodeError) as error:
        raise UsageError(f"cannot be read: {error}") from None


def parse(text: str, path: str) -> ast.Module:
    try:
        return ast.parse(text, path)
    except (SyntaxError, ValueError) as error:
        place = "".join(traceback.format_exception_only(error)).rstrip()
        raise UsageError(f"is not valid Python\n{place}") from None


def constant_value(node: ast.expr) -> object:
    """Of an expression that has only literals and arithmetic. Otherwise None."""
    plain = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.Tuple, ast.List, ast.operator, ast.unaryop, ast.Load)
    if not all(isinstance(part, plain) for part in ast.walk(node)):
        return None
    try:
        return eval(compile(ast.Expression(node), "<constant>", "eval"))
    except (ArithmeticError, TypeError):
        return None


def bindings(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, object]]:
    if isinstance(target, ast.Name):
        yield target.id, constant_value(value)
    elif isinstance(target, ast.Tuple | ast.List):
        is_paired = isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(target.elts)
        values = (
            value.elts if is_paired and isinstance(value, ast.Tuple | ast.List) else itertools.repeat(target)
        )
        for inner_target, inner_value in zip(target.elts, values, strict=False):
            yield from bindings(inner_target, inner_value)


def last_assignments(tree: ast.Module) -> dict[str, tuple[ast.stmt, object]]:
    """For each top-level name, the statement that assigns it last, and its value if that is a constant."""
    found: dict[str, tuple[ast.stmt, object]] = {}
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            pairs = [(target, statement.value) for target in statement.targets]
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            pairs = [(statement.target, statement.value)]
        else:
            continue
        for target, value in pairs:
            found.update((name, (statement, constant)) for name, constant in bindings(target, value))
    return found


def is_size(value: object) -> bool:
    return isinstance(value, Size) and abs(value) < 2**53


def sizes_in(name: str, value: object) -> dict[str, Size]:
    """A tuple of numbers is a size for each place, as in shape_0 and shape_1."""
    if isinstance(value, tuple | list) and all(map(is_size, value)):
        return {f"{name}_{place}": item for place, item in enumerate(value)}
    return {name: value} if isinstance(value, Size) and is_size(value) else {}


def top_level_sizes(tree: ast.Module) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for name, (_, value) in last_assignments(tree).items():
        if name not in STATEMENTS:
            sizes.update(sizes_in(name, value))
    return sizes


def override_sizes(tree: ast.Module, sizes: Mapping[str, object]) -> None:
    """Assigns each again straight after the file does, so that what is derived from it follows."""
    for name, (statement, value) in last_assignments(tree).items():
        own = sizes_in(name, value)
        if not own.keys() & sizes.keys():
            continue
        values = [sizes.get(key, size) for key, size in own.items()]
        new_value = type(value)(values) if isinstance(value, tuple | list) else values[0]
        assignment = ast.parse(f"{name} = {new_value!r}").body[0]
        tree.body.insert(tree.body.index(statement) + 1, assignment)


def defined_value(text: str, own_value: object) -> ast.expr:
    """An expression, as in 64 or tl.float16. In place of a string, the text is taken as it is."""
    if isinstance(own_value, str):
        return ast.Constant(text)
    try:
        return ast.parse({"true": "True", "false": "False"}.get(text, text), mode="eval").body
    except SyntaxError:
        raise UsageError(f"--define gives it the value {text}, which is no Python expression") from None


def override_constants(tree: ast.Module, defines: Mapping[str, str]) -> None:
    for name, (statement, own_value) in last_assignments(tree).items():
        if name not in defines:
            continue
        value = defined_value(defines[name], own_value)
        # A kernel of Triton's can read a global only as a constexpr.
        own = getattr(statement, "value", None)
        if isinstance(own, ast.Call) and ast.unparse(own.func).endswith("constexpr") and len(own.args) == 1:
            value = ast.Call(own.func, [defined_value(defines[name], constant_value(own.args[0]))], [])
        assignment = ast.parse(f"{name} = {ast.unparse(value)}").body[0]
        tree.body.insert(
            tree.body.index(statement) + 1, ast.increment_lineno(assignment, statement.lineno - 1)
        )


def run_module(
    text: str,
    path: str,
    sizes: Mapping[str, object] | None = None,
    package: str = "",
    defines: Mapping[str, str] | None = None,
) -> ModuleType:
    """Tracebacks and Triton see `text` under `path`, whatever that file holds by now."""
    tree = parse(text, path)
    override_sizes(tree, sizes or {})
    override_constants(tree, defines or {})
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    module = ModuleType(f"kbench_module_{next(_module_numbers)}")
    module.__file__, module.__package__ = path, package
    sys.modules[module.__name__] = module
    folder = Path(path).parent
    if folder.is_absolute() and str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        exec(compile(tree, path, "exec"), module.__dict__)
    except BaseException:
        forget_module(module)
        raise
    return module


def forget_module(module: ModuleType) -> None:
    """Frees its top-level tensors, which torch.compile's caches could keep alive through its globals."""
    sys.modules.pop(module.__name__, None)
    # Those with two underscores include dynamo's, which it deletes itself.
    for name in [name for name in vars(module) if not name.startswith("__")]:
        del vars(module)[name]

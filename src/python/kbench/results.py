"""Rows and results, as views of the JSON that docs/json.md describes."""

import html
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from . import _library
from ._library import Json


def _table(result: Json, width: int = 1000, colour: bool = False) -> str:
    return str(_library.call("table", {"result": result, "colour": colour, "width": width})).rstrip()


def _terminal_table(result: Json) -> str:
    return _table(result, shutil.get_terminal_size().columns) if sys.stdout.isatty() else _table(result)


def _failures(result: Json) -> list[str]:
    """What the command line prints as each row ends."""
    lines = []
    for row in result["rows"]:
        label = f"{row['kernel']} {row['shape']} {row['impl']}"
        if row["status"] not in ("ok", "unsupported"):
            lines.append(f"{row['status']}: {label}: {row['message']}")
        lines += [f"warning: {label}: {warning}" for warning in row["warnings"]]
    return lines


class Row:
    """One measurement. Every field of its JSON is an attribute, and one that was not measured is None."""

    kernel: str
    shape: str
    dims: dict[str, Any]
    impl: str
    baseline: str
    timer: str
    cache: str
    status: str
    warnings: list[str]
    details: dict[str, Any]
    message: str | None = None
    unchecked: bool = False
    kernel_us: float | None = None
    baseline_us: float | None = None
    speedup: float | None = None
    speedup_ci: list[float] | None = None
    floor_us: float | None = None
    bound: str | None = None
    bytes: float | None = None
    flops: float | None = None
    gbps: float | None = None
    tflops: float | None = None
    error: dict[str, float] | None = None
    baseline_error: dict[str, float] | None = None
    launches: list[dict[str, Any]] | None = None
    wrong_elements: dict[str, Any] | None = None
    calls: int | None = None
    share: float | None = None
    # With backward=True, the forward row has the other two, and prints and saves them with itself.
    forward_backward: "Row | None" = None
    backward: "Row | None" = None

    def __init__(self, fields: Json, header: Json) -> None:
        vars(self).update(fields)
        self._result = {**header, "rows": [fields]}
        self._result.pop("model_speedups", None)

    def to_dict(self) -> Json:
        return dict(self._result["rows"][0])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a result file that has this row."""
        Result(self._result).save(path)

    def __repr__(self) -> str:
        return repr(Result(self._result))

    def _repr_html_(self) -> str:
        return Result(self._result)._html_table()


class Result:
    """Several rows, with the device and the settings that they ran under."""

    def __init__(self, fields: Json) -> None:
        self._fields = fields
        self.device: str = fields["device"]
        self.rows = [Row(row, fields) for row in fields["rows"]]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def to_dict(self) -> Json:
        return dict(self._fields)

    def leaderboard(self) -> list[tuple[int, str]]:
        """The rank and the name of each implementation that has one, best first. Tied ones share a rank."""
        return sorted({(row.details["rank"], row.impl) for row in self.rows if "rank" in row.details})

    def model_speedups(self) -> list[Json]:
        """For a run of what a trace saved: the `weighted_speedup`, and the whole model's `model_speedup`."""
        return list(self._fields.get("model_speedups", []))

    def to_pandas(self) -> Any:
        """A DataFrame with a column for each dimension, and others such as `error.rel_l2`."""
        import pandas

        rows = [{**row.dims, **row.to_dict()} for row in self.rows]
        return pandas.json_normalize(rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes what --json-out would, for `kbench compare`, `report` and `export`."""
        _library.call("save", {"result": self._fields, "path": os.fspath(path)})

    def __repr__(self) -> str:
        return "\n".join([*_failures(self._fields), _terminal_table(self._fields)])

    def _html_table(self) -> str:
        text = "\n".join([*_failures(self._fields), _table(self._fields)])
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(text)}</pre>'

    def _repr_html_(self) -> str:
        """The table, and the page of `kbench report` with its plots."""
        if not self.rows:
            return self._html_table()
        page = html.escape(_library.call("page", {"result": self._fields}))
        style = "width: 100%; height: 720px; border: 0"
        return (
            f'{self._html_table()}<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
        )


def join_results(results: Sequence[Json]) -> Result:
    """Under the first one's device and settings. Each row names its own GPU."""
    settings = {**results[0]["settings"], "check_only": all(one["settings"]["check_only"] for one in results)}
    return Result(
        {**results[0], "settings": settings, "rows": [row for one in results for row in one["rows"]]}
    )


def load(path: str | os.PathLike[str]) -> Result:
    """Reads a result file or a journal."""
    return Result(_library.call("load", {"path": os.fspath(path)}))

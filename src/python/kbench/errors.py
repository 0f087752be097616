"""What kbench raises. An exception from your own function comes through as it is."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .results import Row


class Error(Exception):
    """The base of the others. `row` is the row that failed, where there is one."""

    row: "Row | None" = None


class UsageError(Error, ValueError):
    """A bad argument, keyword or file."""


class Unsupported(Error):
    """This cannot be checked or timed here, and the message says why."""


class WrongResult(Error, AssertionError):
    """A function failed a check."""

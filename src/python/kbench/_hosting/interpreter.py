"""Triton's interpreter, which runs its kernels on the CPU, and the places where it falls short of the GPU."""

import contextlib
from typing import Any

import torch

from ..errors import Unsupported


def adapt_triton() -> None:
    with contextlib.suppress(ImportError):
        from triton.runtime.autotuner import Autotuner
        from triton.runtime.interpreter import GridExecutor

        # There is no driver to time configurations with, so the first one wins.
        Autotuner.do_bench = property(lambda self: self._do_bench or (lambda call, **_: [1.0, 1.0, 1.0]))
        launch = GridExecutor.__call__

        def launch_or_decline(executor: Any, *arguments: Any, **keywords: Any) -> Any:
            if any(getattr(one, "dtype", None) is torch.bfloat16 for one in (*arguments, *keywords.values())):
                raise Unsupported(
                    "Triton's interpreter gets bf16 arithmetic wrong: use a GPU, or another dtype"
                )
            try:
                return launch(executor, *arguments, **keywords)
            except Exception as error:
                if "only 0-dimensional arrays" not in str(error):
                    raise
                raise Unsupported(
                    "Triton's interpreter cannot loop to a run-time bound with this NumPy: "
                    "use a GPU, or numpy<2.4"
                ) from None

        GridExecutor.__call__ = launch_or_decline

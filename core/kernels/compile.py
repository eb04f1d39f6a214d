"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile serially (numba's own threads do not survive a fork), without the GIL, cached on disk."""
    options = {"nogil": True, "cache": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    return cast("Callable[P, R]", njit(**options, no_cfunc_wrapper=True)(function))


@kernel
def start_numba() -> None:
    """The first kernel to run pays for numba's own start."""

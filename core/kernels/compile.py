"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile serially (numba's own threads do not survive a fork), without the GIL, cached on disk."""
    return cast("Callable[P, R]", njit(**_OPTIONS, nogil=True, cache=True)(function))


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """For kernels to call, and never Python: a wrapper for that takes as long to compile as the code."""
    return cast("Callable[P, R]", njit(**_OPTIONS, no_cpython_wrapper=True)(function))


@kernel
def start_numba() -> None:
    """The first kernel to run pays for numba's own start."""

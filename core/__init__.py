"""The library. Its names load on first use, so that the command line starts without numpy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from likewise.core.errors import LikewiseError
    from likewise.core.files.events import read_events
    from likewise.core.files.items import read_items
    from likewise.core.recommender import Recommender, fit, load

__all__ = ["LikewiseError", "Recommender", "fit", "load", "read_events", "read_items"]

_MODULES = {
    "LikewiseError": "errors",
    "Recommender": "recommender",
    "fit": "recommender",
    "load": "recommender",
    "read_events": "files.events",
    "read_items": "files.items",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Reading a query string into a pydantic model."""

from enum import Enum
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel
from pydantic_core import from_json

from likewise.core.errors import InputError

_MOST_PARAMETERS = 11_000
_REMEMBERED_UP_TO = 500


class Form(Enum):
    """How a parameter is written."""

    SINGLE = "n=10"
    REPEATED = "category=a&category=b"
    JSON = 'caps={"brand":2}'


def form_of(schema: dict[str, Any]) -> Form:
    """From the parameter's JSON schema."""
    for branch in schema.get("anyOf", [schema]):
        inner = branch.get("items", branch)
        if "$ref" in inner or inner.get("type") == "object":
            return Form.JSON
        if inner is not branch:
            return Form.REPEATED
    return Form.SINGLE


class QueryReader:
    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model
        self._forms = {name: form_of(schema) for name, schema in model.model_json_schema()["properties"].items()}
        # A site sends the same few strings all day, and the models are immutable.
        self._remembered = lru_cache(1024)(self._read)

    def __call__(self, text: str) -> Any:
        return (self._remembered if len(text) <= _REMEMBERED_UP_TO else self._read)(text)

    def _read(self, text: str) -> BaseModel:
        try:
            decoded = text.encode("latin-1").decode()
            pairs = parse_qsl(decoded, keep_blank_values=True, errors="strict", max_num_fields=_MOST_PARAMETERS)
        except ValueError as error:
            raise InputError(f"the query string cannot be read: {error}") from None
        values: dict[str, Any] = {}
        for name, value in pairs:
            form = self._forms.get(name)
            if form is None:
                known = f"use {', '.join(self._forms)}" if self._forms else "this route takes none"
                raise InputError(f"{name:.80}: unknown query parameter; {known}", field=name[:80])
            if form is Form.REPEATED:
                values.setdefault(name, []).append(value)
            elif name in values:
                raise InputError(f"{name}: given more than once", field=name)
            else:
                values[name] = _json(name, value) if form is Form.JSON else value
        return self._model.model_validate(values)


def _json(name: str, text: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(f"{name}: it must be JSON: {error}", field=name) from None

"""The OpenAPI document, made from the routes and their schemas."""

import inspect
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from likewise.api.problems import MEDIA_TYPE, Problem
from likewise.api.query import Form, form_of
from likewise.api.routing import NUMBER, PATH_PARAMETER, Route
from likewise.core.data.ids import MAX_ID_LENGTH

_JSON = "application/json"
_Schema = dict[str, Any]
# "Try it out" sends these. Those that the page would make up filter every item away.
_EXAMPLES = {"boosts": [], "seen": dict.fromkeys(("rating", "interaction", "purchase", "like", "dislike"))}


def document(routes: list[Route]) -> _Schema:
    kinds: list[tuple[Any, JsonSchemaMode, Any]] = [("problem", "serialization", Problem)]
    for at, route in enumerate(routes):
        kinds += [((at, part), "validation", getattr(route, part)) for part in ("query", "body", "array_body")]
        kinds.append(((at, "returns"), "serialization", route.returns))
    found, shared = TypeAdapter.json_schemas(
        [(key, mode, TypeAdapter(kind)) for key, mode, kind in kinds if kind],
        ref_template="#/components/schemas/{model}",
    )
    schemas, definitions = {key: schema for (key, _), schema in found.items()}, shared["$defs"]
    problem = {"description": "A problem document.", "content": {MEDIA_TYPE: {"schema": schemas["problem"]}}}
    paths: dict[str, _Schema] = {}
    for at, route in enumerate(routes):
        own = {key[1]: schema for key, schema in schemas.items() if key[0] == at}
        query = definitions[own["query"]["$ref"].rpartition("/")[2]] if route.query else {"properties": {}}
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, own, query, problem)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Likewise", "version": version("likewise")},
        "paths": paths,
        "components": {"schemas": definitions, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route, schemas: _Schema, query: _Schema, problem: _Schema) -> _Schema:
    summary, _, description = inspect.cleandoc(route.handler.__doc__ or "").partition("\n\n")
    success: _Schema = {"description": HTTPStatus(route.status).phrase}
    if route.returns:
        success["content"] = {"text/plain" if route.returns is str else _JSON: {"schema": schemas["returns"]}}
    operation = {
        "operationId": route.handler.__name__,
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": f"{description}\n\nScope: {route.scope or 'none; no key is needed'}.".strip(),
        "security": [{"key": []}] if route.scope else [],
        "parameters": _parameters(route, query),
        "responses": {str(route.status): success, "4XX": problem, "503": problem},
    }
    if route.body:
        body = {"anyOf": [schemas["body"], schemas["array_body"]]} if route.array_body else schemas["body"]
        operation["requestBody"] = {"required": not route.optional_body, "content": {_JSON: {"schema": body}}}
    return operation


def _parameters(route: Route, query: _Schema) -> list[_Schema]:
    parameters = []
    for name in PATH_PARAMETER.findall(route.path):
        schema = (
            {"type": "integer"} if name == NUMBER else {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}
        )
        parameters.append({"name": name, "in": "path", "required": True, "schema": schema})
    for name, schema in query["properties"].items():
        form, plain = form_of(schema), _without_null(schema)
        written: _Schema = {"schema": plain}
        if form is Form.JSON:
            written = {"content": {_JSON: {**written, "example": _EXAMPLES.get(name, {})}}}
        about = {"description": schema.get("description", ""), "required": name in query.get("required", ())}
        parameters.append({"name": name, "in": "query", **about, **written})
    for name, meaning in route.headers.items():
        parameters.append({"name": name, "in": "header", "description": meaning, "schema": {"type": "string"}})
    return parameters


def _without_null(schema: _Schema) -> _Schema:
    """A query cannot say null; it leaves the parameter out."""
    plain = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    branches = [branch for branch in schema.get("anyOf", ()) if branch != {"type": "null"}]
    return plain | ({"anyOf": branches} if len(branches) > 1 else branches[0] if branches else {})

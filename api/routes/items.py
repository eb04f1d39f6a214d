"""The catalogue."""

import operator
from typing import Annotated, Any

from pydantic import BaseModel, Field

from likewise.api.routing import Call, Routes
from likewise.core.data.item import MAX_ATTRIBUTES, Id, Item, ItemRecord, Name, Strict, Value
from likewise.core.errors import InputError
from likewise.core.settings.serving import READ, WRITE
from likewise.core.storage import items as stored
from likewise.core.storage.state import read_state

routes = Routes()
MAX_ITEMS = 10_000
_BATCH = Field(max_length=MAX_ITEMS, fail_fast=True)


class Replacement(ItemRecord):
    item: Id | None = Field(None, description="If given, the id in the path.")


class Patch(Replacement):
    """What it does not name stays as it is."""

    attributes: dict[Name, Value | None] = Field(  # type: ignore[assignment]
        default_factory=dict, max_length=MAX_ATTRIBUTES, description="Those named are set; null removes one."
    )

    def changes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set - {"item"}}


class ItemPatch(Patch):
    item: Id


class ItemQuery(Strict):
    item: tuple[Id, ...] = Field((), max_length=1_000, description="Ids of items or groups; without any, all items.")
    n: int = Field(100, ge=1, le=MAX_ITEMS, description="The length of a page of all items.")
    cursor: int = Field(-1, ge=-1, lt=2**31, description="The `next` of the page before.")


class KnownItem(Item):
    absent: bool = Field(False, exclude_if=operator.not_, description="The last `import --items --sync` left it out.")


class Items(BaseModel):
    items: list[KnownItem]
    next: str | None


class Accepted(BaseModel):
    accepted: int


@routes.add("GET", "/v1/items", READ, query=ItemQuery, returns=Items)
def items(call: Call, query: ItemQuery) -> Items:
    """Items by id, or all of them page by page. Unknown and deleted ones are left out."""
    with call.service.database.read() as connection:
        synced, following = read_state(connection).synced, None
        if query.item:
            rows = stored.named_items(connection, query.item)
        else:
            rows = stored.page_of_items(connection, query.cursor, query.n + 1)
            if len(rows) > query.n:
                rows.pop()
                following = str(rows[-1].key)
    found = [KnownItem(**dict(row.parsed() or ()), item=row.id, absent=row.is_absent(synced)) for row in rows]
    return Items(items=found, next=following)


@routes.add("POST", "/v1/items", WRITE, body=Annotated[list[Item], _BATCH], returns=Accepted)
def put_items(call: Call, body: list[Item]) -> Accepted:
    """Add or replace items, all or nothing."""
    stored.put_items(call.service.database, body)
    return Accepted(accepted=len(body))


@routes.add("PATCH", "/v1/items", WRITE, body=Annotated[list[ItemPatch], _BATCH], returns=Accepted)
def patch_items(call: Call, body: list[ItemPatch]) -> Accepted:
    """Change what each entry names, all or nothing."""
    stored.patch_items(call.service.database, [(patch.item, patch.changes()) for patch in body])
    return Accepted(accepted=len(body))


@routes.add("PUT", "/v1/items/{item}", WRITE, body=Replacement, returns=Accepted)
def put_item(call: Call, item: str, body: Replacement) -> Accepted:
    """Add or replace an item."""
    _check_same(item, body)
    return put_items(call, [Item(**dict(body) | {"item": item})])


@routes.add("PATCH", "/v1/items/{item}", WRITE, body=Patch, returns=Accepted)
def patch_item(call: Call, item: str, body: Patch) -> Accepted:
    """Change what the body names, for an item or for all variants of a group."""
    _check_same(item, body)
    stored.patch_items(call.service.database, [(item, body.changes())])
    return Accepted(accepted=1)


@routes.add("DELETE", "/v1/items/{item}", WRITE, status=204)
def delete_item(call: Call, item: str) -> None:
    """Delete an item, or all variants of a group. Later events do not bring it back; PUT does."""
    stored.delete_item(call.service.database, item)


def _check_same(item: str, body: Replacement) -> None:
    if body.item not in (None, item):
        raise InputError("item: it differs from the id in the path", field="item")

"""Which column of an item table is which."""

from dataclasses import replace

from likewise.core.errors import InputError
from likewise.core.files.names import ITEM_NAMES, TITLE_NAMES, Names, describe_columns, named_columns, names_all, plain
from likewise.core.files.options import ReadOptions
from likewise.core.files.table import Row, Subject, Table, key

LIST_NAMES = ("categories", "genres", "tags")
"""Columns whose very name says that a cell holds several."""
ITEM_ROLES: Names = {
    "item": ("itemid", "item", "productid", "movieid", "bookid", "id", *ITEM_NAMES),
    "title": (*TITLE_NAMES, "displayname", "product", "movie"),
    "categories": (
        *("categories", "category", "genres", "genre", "categoryname", "categorycode", "productcategory"),
        *("producttype", "maincategory", "department", "tags"),
    ),
    "group": ("group", "groupid", "itemgroupid", "itemgroup", "productgroupid", "parentid", "parentsku", "parent"),
    "hidden": ("hidden", "ishidden"),
    "available": ("available", "availability", "isavailable", "instock", "isinstock", "stockstatus"),
    "stock": (
        *("stock", "stockquantity", "stockqty", "stocklevel", "stockcount", "unitsinstock", "inventory"),
        *("inventoryquantity", "variantinventoryqty", "quantityavailable", "onhand", "quantity", "qty"),
    ),
    "available_from": ("availablefrom", "availabilitydate", "validfrom"),
    "available_until": ("availableuntil", "availableto", "validuntil", "expires", "expiresat", "expirationdate"),
    "vector": ("vector", "embedding"),
    "attributes": ("attributes",),
}
# The layout of MovieLens 100K's u.item, which has no header.
_FILM_FACTS = ("item", "title", "release_date", "video_release_date", "imdb_url")
FILM_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western"),
)


def item_subject(options: ReadOptions) -> Subject:
    def is_header(row: Row) -> bool:
        known = [role for role in ITEM_ROLES if names_all(row, ITEM_ROLES, [role], options.columns)]
        wordy = sum(map(bool, row)) > 1 and not any(cell[:1].isdigit() for cell in row)
        return len(known) > 1 + ("item" not in known) or (wordy and not {"item", "title"}.isdisjoint(known))

    return Subject(is_header, ("items", "movies", "products", "books", "u.item"), late_keys=None)


def with_film_header(table: Table) -> Table:
    if table.header or table.width != len(_FILM_FACTS) + len(FILM_GENRES):
        return table
    flags = (table.head[key(at)] for at in range(len(_FILM_FACTS), table.width))
    return replace(table, header=_FILM_FACTS + FILM_GENRES) if all(f.is_in(["0", "1"]).all() for f in flags) else table


def genre_flags(table: Table) -> list[int]:
    """The columns that each say with a 1 that an item is in the category of their name."""
    start = table.width - len(FILM_GENRES)
    return list(range(start, table.width)) if tuple(table.header or ())[start:] == FILM_GENRES else []


def find_item_columns(table: Table, options: ReadOptions) -> dict[str, int]:
    if table.head.is_empty():
        raise InputError(f"{table.name} has no rows of data")
    found = named_columns(table, ITEM_ROLES, options.columns)
    if table.header is None and not options.columns and table.width <= 3:
        return dict(zip(("item", "title", "categories"), range(table.width), strict=False))
    if "item" not in found and table.header and plain(table.header[0]) and 0 not in found.values():
        found = {"item": 0, **found}
    if "item" not in found:
        example = "item=NAME,title=NAME" if table.header else "item=1,title=2,categories=3"
        raise InputError(
            f"{table.name}: cannot tell which column is the item; {describe_columns(table)}. "
            f"Name them, as in --columns {example}",
            field="columns",
        )
    return found

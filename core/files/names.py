"""The usual names of columns and of event types."""

import re
from collections.abc import Mapping, Sequence

from likewise.core.errors import InputError
from likewise.core.files.table import Row, Table

Names = Mapping[str, Sequence[str]]
"""For each role, its names in plain form, the most telling first."""


def _ids(*nouns: str) -> list[str]:
    return [noun + suffix for noun in nouns for suffix in ("id", "", "key", "no", "number", "code", "uuid", "idx")]


ITEM_NAMES = (
    *_ids("item", "product", "movie"),
    *("asin", "parentasin", "sku", "isbn", "isbn13", "stockcode", "lineitemsku", "variantsku", "ean", "gtin", "iid"),
    *_ids("book", "business", "article", "track", "song", "film", "video", "game", "app", "anime", "joke", "recipe"),
    *_ids("content", "news", "course", "artist", "album"),
)
TITLE_NAMES = ("title", "name", "itemname", "productname", "producttitle", "movietitle", "booktitle", "gametitle")
BOUGHT_NAMES = ("quantity", "qty", "lineitemquantity", "quantityordered")
_VISITS = ("sessionid", "session", "usersession", "visitid")
EVENT_NAMES: Names = {
    "user": (
        *_ids("user", "customer", "reviewer", "visitor", "client", "member", "cust", "shopper", "buyer"),
        *("uid", "username", "userpseudoid", "steamid", "customeremail", "email", *_VISITS),
    ),
    "item": (*ITEM_NAMES, *TITLE_NAMES[2:], "title", "artistname"),
    "rating": (
        *("rating", "ratings", "overall", "stars", "starrating", "bookrating", "userrating", "movierating"),
        *("reviewrating", "ratingvalue", "reviewscore", "reviewoverall", "score", "rate", "isrecommended"),
    ),
    "count": ("count", "plays", "playcount", "listencount", *BOUGHT_NAMES, "weight", "clicks", "views"),
    "type": ("eventtype", "event", "eventname", "interactiontype", "behavior", "behaviortype", "action", "type"),
    "time": (
        *("timestamp", "unixreviewtime", "eventtime", "eventtimestamp", "datetime", "time", "unixtime", "ts"),
        *("date", "ratedat", "invoicedate", "orderdate", "purchasedate", "transactiondate", "eventdate"),
        *("reviewtime", "reviewdate", "ratingdate", "ratingtimestamp", "createdat", "created", "dateadded", "tdat"),
    ),
    "id": ("eventid", "id"),
    "basket": (*_ids("basket", "order", "invoice", "transaction", "cart"), *_VISITS),
    "request_id": ("requestid",),
}
TYPE_ALIASES = {
    alias: name
    for name, aliases in {
        "rating": ("rate", "rated"),
        "view": ("viewed", "views", "pv", "pageview", "viewitem", "productview", "detailview"),
        "click": ("clicked", "clicks", "selectitem"),
        "cart": ("addtocart", "addedtocart", "addtobasket"),
        "purchase": ("purchased", "transaction", "buy", "bought", "order", "ordered"),
        "like": ("liked", "fav", "favorite", "favourite"),
        "dislike": ("disliked",),
        "return": ("returned", "refund"),
    }.items()
    for alias in aliases
}


def plain(name: str) -> str:
    """`User-ID`, `user_id:token` and `User ID (text)` are all `userid`."""
    return re.sub(r":\w+$|\(.*\)|[\W_]", "", name.lower())


def names_all(row: Row, names: Names, roles: Sequence[str], given: Mapping[str, object]) -> bool:
    """Whether a row has a name for each of these roles."""
    cells = set(map(plain, row)) - {""}
    chosen = {role: plain(str(name)) for role, name in given.items() if name and not str(name).isdigit()}
    return all(chosen[role] in cells if role in chosen else not cells.isdisjoint(names[role]) for role in roles)


def named_columns(table: Table, names: Names, given: Mapping[str, str | int | None]) -> dict[str, int]:
    """The column of each role that `--columns` or a usual name settles."""
    if unknown := given.keys() - names.keys():
        raise InputError(f"--columns: {min(unknown)!r} is not one of {', '.join(names)}", field="columns")
    found = {role: _given_column(table, role, str(name)) for role, name in given.items() if name not in (None, "")}
    if len(set(found.values())) < len(found):
        raise InputError("--columns gives one column two roles", field="columns")
    header = [plain(name) for name in table.header or ()]
    for role in (role for role in names if role not in given):
        free = [at for at, name in enumerate(header) if name in names[role] and at not in found.values()]
        # A column that is empty so far gives way to any other.
        free.sort(key=lambda at: (is_unused(table, at), names[role].index(header[at])))
        if len(free) > 1 and header[free[0]] == header[free[1]] and not is_unused(table, free[1]):
            raise InputError(
                f"{table.name}: columns {free[0] + 1} and {free[1] + 1} are both called {table.label(free[0])!r}; "
                f"choose one, as in --columns {role}={free[0] + 1}",
                field="columns",
            )
        if free:
            found[role] = free[0]
    return found


def is_unused(table: Table, column: int) -> bool:
    cells = table.head.to_series(column)
    return cells.null_count() == len(cells) or (cells.dtype.to_python() is str and bool((cells == "").all()))


def _given_column(table: Table, role: str, name: str) -> int:
    header = list(table.header or ())
    if name in header:
        return header.index(name)
    if name.isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    if plain(name) in map(plain, header):
        return [plain(cell) for cell in header].index(plain(name))
    raise InputError(f"{table.name} has no column {name!r} for {role}; {describe_columns(table)}", field="columns")


def describe_columns(table: Table) -> str:
    if table.header:
        shown = [at for at in range(table.width) if not (table.sparse and is_unused(table, at))]
        return "its columns are " + ", ".join(repr(table.label(at)[:40]) for at in shown[:20])
    first = ", ".join(f"{at}: {cell!r:.30}" for at, cell in enumerate(table.head.row(0)[: min(table.width, 12)], 1))
    return f"it has no header, and its columns start with {first}"

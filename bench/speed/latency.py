"""p50 and p99 of every route, as one client on loopback sees them."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import cycle
from time import perf_counter

import numpy as np

from bench.common import markdown_table
from bench.speed.contest import Setup, duration
from bench.speed.servers import CATEGORIES, Client, Request, api, once_live, trained
from likewise.core.models.registry import DEFAULT_MODELS
from tests.support.services import Redis

_HEADER = ("route", "case", "p50", "p99", "p50, cache hit", "p99, cache hit")


def percentiles(client: Client, requests: Iterable[Request]) -> tuple[list[str], list[str]]:
    """p50 and p99 of the requests that the cache did not answer, and of those that it did."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for request in requests:
        start = perf_counter()
        response, _ = client.send(*request)
        seconds[response.getheader("X-Cache") == "hit"].append(perf_counter() - start)
    misses, hits = (
        [duration(p) for p in np.percentile(spent, (50, 99))] if spent else [] for spent in seconds.values()
    )
    return misses, hits


def routes(setup: Setup) -> Iterator[str]:
    count = 200 if setup.quick else 1000
    with Redis() as redis, api(trained(setup.shape), redis_url=redis.url) as service:
        client, cache, rows = once_live(service), redis.client(), []
        for route, case, requests in _cases(setup, count):
            cache.flushall()
            misses, hits = percentiles(client, _emptying(cache, requests))
            if cache.dbsize():
                percentiles(client, requests)
                hits = percentiles(client, requests)[1]
            rows.append([f"`{route}`", case, *(misses or ("", "")), *(hits or ("", ""))])
        documented = json.loads(client.send("GET", "/openapi.json")[1])["paths"]
    known = {f"`{method.upper()} {path}`" for path, methods in documented.items() for method in methods}
    unmeasured = ", ".join(sorted(known - {row[0] for row in rows}))
    note = f"\nNot measured: {unmeasured}.\n" if unmeasured else ""
    yield f"{count} requests each, on {setup.shape}.\n\n{markdown_table(_HEADER, rows)}{note}"


def _emptying(cache, requests: list[Request]) -> Iterator[Request]:
    for request in requests:
        cache.flushall()
        yield request


def _cases(setup: Setup, count: int) -> Iterator[tuple[str, str, list[Request]]]:
    """Reads first, then writes, then deletions."""
    data = setup.shape.arrays
    sizes = np.bincount(data["user"][~data["held"]])
    by_size = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    tenth = len(by_size) // 10
    users = {"short": by_size[:tenth], "long": by_size[-tenth:]}
    items = np.unique(data["item"][~data["held"]])

    def case(route: str, name: str = "", query: str = "", body=None, among=by_size[tenth:-tenth], number=1):
        """{user}, {item} and {n} stand for a different one in each request, in the body too."""
        method, path = route.split()
        requests = []
        for n, user, item in zip(range(count), cycle(among.tolist()), cycle(items.tolist())):
            values = {"user": user, "item": item, "n": n, "id": number}
            text = json.dumps([path + query, body])
            requests.append((method, *json.loads(re.sub(r"\{(\w+)\}", lambda m, v=values: str(v[m[1]]), text))))
        return route, name, requests

    lists, one_category = "GET /v1/users/{user}/recommendations", f"category=c{CATEGORIES - 1}"
    for length, among in users.items():
        history = f"{length} history ({np.median(sizes[among]):.0f})"
        for model in DEFAULT_MODELS:
            yield case(lists, f"`{model}`, {history}", f"?model={model}", among=among)
        yield case(lists, f"one category, {history}", f"?{one_category}", among=among)
        narrow = {
            "user": "{user}",
            "filter": {"attributes": {"price": {"min": 10, "max": 20}}},
            "caps": {"category": 2},
        }
        yield case("POST /v1/recommendations", f"price range and caps, {history}", body=narrow, among=among)
        yield case("GET /v1/users/{user}/neighbors", history, among=among)
        yield case("GET /v1/users/{user}/predictions", history, "?item={item}", among=among)
        yield case("GET /v1/users/{user}/explanation", history, "?item={item}", among=among)
        yield case("GET /v1/events", history, "?user={user}", among=among)
    yield case("POST /v1/recommendations", "a guest's cart", body={"events": [{"item": "{item}", "type": "cart"}]})
    for route in ("GET /v1/items/{item}/similar", "GET /v1/items/{item}/together", "GET /v1/popular"):
        yield case(route)
        yield case(route, "one category", f"?{one_category}")
    yield case("GET /v1/items", query="?item={item}")
    for path in ("/v1/versions", "/v1/trainings", "/v1/imports", "/v1/outcomes", "/healthz", "/readyz", "/metrics"):
        yield case(f"GET {path}")

    for route in ("GET /v1/trainings/{id}", "POST /v1/versions/{id}/activate"):
        yield case(route)

    event = {"user": "guest{n}", "item": "{item}", "type": "view"}
    yield case("POST /v1/events", "one event", body=event)
    yield case("POST /v1/users/{user}/merge", body={"from": "guest{n}"})
    yield case("PUT /v1/items/{item}", body={"title": "Title {n}"})
    yield case("PATCH /v1/items/{item}", body={"title": "Other title {n}"})
    yield case("POST /v1/items", "one item", body=[{"item": "new{n}", "title": "New"}])
    yield case("PATCH /v1/items", "one item", body=[{"item": "new{n}", "hidden": True}])
    yield case("POST /v1/trainings", "with no trainer running")
    yield case("DELETE /v1/trainings/{id}", "again and again", number=2)
    yield case("DELETE /v1/items/{item}")
    yield case("DELETE /v1/events", query="?user={user}", among=users["short"])
    yield case("DELETE /v1/users/{user}")

"""Faults that other recommenders' users have met: for every model, with the cache and without."""

import time

import pytest

from likewise.core.models.registry import MODEL_NAMES
from tests.support.service_site import path_of

TENT = "alder-tent"
AWKWARD_IDS = ["9223372036854775809", "007", "a/b", "/a//b/", "50%25 + ?#&", "电影 一", "x/recommendations", "a\nb"]


def every_list(shop, **query):
    """Requests for every kind of list from every model that can give it, each asked once so that it is cached."""
    asked = [("/v1/popular", {}), ("/v1/popular", {"window": "200d"}), (f"/v1/items/{TENT}/together", {})]
    for model in MODEL_NAMES:
        asked += [(f"/v1/users/{user}/recommendations", {"model": model}) for user in ("u1", "a stranger")]
        if shop.request("GET", f"/v1/items/{TENT}/similar", model=model).status_code != 409:
            asked.append((f"/v1/items/{TENT}/similar", {"model": model}))
    for path, own in asked:
        shop.get(path, **own, **query)
        state = shop.request("GET", path, **own, **query).headers["X-Cache"]
        assert state == ("hit" if shop.settings.redis_url else "miss"), (path, own)
    return [(path, own | query) for path, own in asked]


REMOVALS = {
    "hidden": ("PATCH", {"hidden": True}),
    "sold out": ("PATCH", {"available": False}),
    "expired": ("PATCH", {"available_until": "2020-01-01"}),
    "deleted": ("DELETE", None),
}


def test_a_removed_item_is_gone_from_the_very_next_list_which_is_still_full(either_shop):
    shop, gone = either_shop, set()
    for path, query in every_list(shop):
        for method, body in REMOVALS.values():
            first = shop.ids(path, **query)[0]
            shop.ok(method, path_of("items", first), body)
            gone.add(first)
            after = shop.ids(path, **query)
            assert len(set(after)) == 10, (path, query)
            assert not gone & set(after), (path, query)


def test_an_item_expires_with_no_write_at_all(either_shop):
    lists = every_list(either_shop)
    firsts = {either_shop.ids(path, **query)[0] for path, query in lists}
    ends = time.time() + 1
    either_shop.ok("PATCH", "/v1/items", [{"item": item, "available_until": ends} for item in firsts])
    every_list(either_shop)
    time.sleep(max(0, ends + 0.01 - time.time()))
    for path, query in lists:
        assert len(set(either_shop.ids(path, **query)) - firsts) == 10


def test_an_item_that_moves_leaves_one_category_and_enters_the_other_at_once(either_shop):
    for number, (path, query) in enumerate(every_list(either_shop, category="Guitar", n=50)):
        item, elsewhere = either_shop.ids(path, **query)[0], query | {"category": f"new {number}"}
        assert either_shop.ids(path, **elsewhere) == []
        either_shop.ok("PATCH", path_of("items", item), {"categories": [elsewhere["category"]]})
        assert item not in either_shop.ids(path, **query)
        assert either_shop.ids(path, **elsewhere) == [item]
        either_shop.ok("PATCH", path_of("items", item), {"categories": ["Guitar"]})


def seen_by(shop, user):
    return {each["item"] for each in shop.events(user) if each.get("type") not in ("view", "cart")}


def test_too_large_an_n_gives_a_shorter_list(either_shop):
    everything = set(either_shop.ids("/v1/items", n=1000))
    for path, query in every_list(either_shop, n=1000):
        page = either_shop.get(path, **query)
        left_out = seen_by(either_shop, "u1") if "/u1/" in path else {TENT} if TENT in path else set()
        assert sorted(each["item"] for each in page["items"]) == sorted(everything - left_out), (path, query)
        assert page["next"] is None


def test_repeated_events_give_the_list_that_single_ones_do(either_shop):
    def batch(user):
        bought = {"user": user, "item": TENT, "type": "purchase", "time": "2026-01-01"}
        return [bought, bought | {"item": "penny-capo", "type": "view", "id": user}]

    either_shop.send(batch("once"))
    for _ in range(2):
        either_shop.send(batch("often") * 2)
    for model in MODEL_NAMES:
        once, often = (either_shop.get(f"/v1/users/{user}/recommendations", model=model) for user in ("once", "often"))
        assert [each["item"] for each in once["items"]] == [each["item"] for each in often["items"]]
        assert [each["score"] for each in once["items"]] == pytest.approx(
            [each["score"] for each in often["items"]], rel=1e-3
        )


def test_awkward_ids_work_in_every_route(either_shop):
    shop = either_shop
    for name in AWKWARD_IDS:
        shop.ok("PUT", path_of("items", name), {"title": "Tent"})
        shop.ok("PATCH", path_of("items", name), {"categories": [name]})
        shop.send([{"user": name, "item": TENT, "rating": 5}, {"user": f"{name}!", "item": name, "type": "view"}])
        assert shop.ok("POST", path_of("users", name, "merge"), {"from": f"{name}!"}) == {"merged": 1}
        assert {(each["user"], each["item"]) for each in shop.events(name)} == {(name, TENT), (name, name)}
        assert shop.ids("/v1/items", item=name) == [name]
        for model in MODEL_NAMES:
            assert shop.recommended(name, model=model, category=name) == [name]
            assert TENT not in shop.recommended(name, model=model, n=1000)
        posted = shop.ok("POST", "/v1/recommendations", {"users": [name], "candidates": [name, TENT]})["lists"]
        assert [(each["user"], each["items"][0]["item"]) for each in posted] == [(name, name)]
        for kind in ("similar", "together"):
            assert len(set(shop.ids(path_of("items", name, kind))) - {name}) == 10
        assert shop.get(path_of("users", name, "predictions"), item=name)["predictions"][0]["item"] == name
        assert shop.get(path_of("users", name, "explanation"), item=name)["status"] in ("listed", "ranked")
        assert shop.get(path_of("users", name, "neighbors"))["trees"]["interested"]
        shop.ok("DELETE", path_of("users", name))
        shop.ok("DELETE", path_of("items", name))
        assert (shop.events(name), shop.ids("/v1/items", item=name)) == ([], [])


def test_dislikes_only_everything_seen_and_an_item_without_events(either_shop):
    shop = either_shop
    everything, camping = shop.ids("/v1/items", n=1000), shop.ids("/v1/popular", category="Camping", n=100)
    shop.send([{"user": "grump", "item": item, "type": "dislike"} for item in camping[:6]])
    shop.send([{"user": "glutton", "item": item, "type": "purchase"} for item in everything])
    for model in MODEL_NAMES:
        for _ in range(2):
            listed = set(shop.recommended("grump", model=model))
            assert len(listed - set(camping[:6])) == 10
            assert len(listed & set(camping)) < 5, model
            assert shop.recommended("glutton", model=model) == []
    shop.ok("PUT", "/v1/items/new", {"title": "Dome Tent", "categories": ["Camping"]})
    for model in MODEL_NAMES:
        assert shop.recommended("glutton", model=model) == ["new"]
        similar = shop.ids("/v1/items/new/similar", model=model)
        assert len(similar) == 10
        assert similar[0].endswith("-tent")

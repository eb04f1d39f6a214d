"""Click-through, conversion, the split between two models, and traffic over time."""

import time

import pytest
from scipy.stats import binomtest

from likewise.core.storage.traffic import traffic_over_time
from tests.support.service_site import Site


def ask(site, user, **query):
    return site.get(f"/v1/users/{user}/recommendations", **query)


def answer(site, user, page, kind):
    site.send({"user": user, "item": "a", "type": kind, "request_id": page["request_id"]})


def test_outcomes_by_placement(site):
    for n in range(10):
        page = ask(site, n, placement="home")
        for kind in ["click", "view", "purchase"][: [3, 2, 1, 0][min(n, 3)]]:
            answer(site, n, page, kind)
    answer(site, "x", ask(site, "x", placement="mail"), "impression")
    answer(site, "x", {"request_id": "made up"}, "click")
    home, mail = site.get("/v1/outcomes")["outcomes"]
    assert [home[name] for name in ("placement", "lists", "clicked", "converted")] == ["home", 10, 3, 1]
    assert (mail["placement"], mail["clicked"]) == ("mail", 0)
    low, high = binomtest(3, 10).proportion_ci(method="wilson")
    assert home["click_through"] == pytest.approx({"rate": 0.3, "low": low, "high": high}, abs=1e-4)
    assert [each["lists"] for each in site.get("/v1/outcomes", by="model")["outcomes"]] == [11]
    assert site.get("/v1/outcomes", until=time.time() - 3600)["outcomes"] == []
    periods = traffic_over_time(site.database, time.time() - 3600, time.time(), step_minutes=10)
    assert [sum(getattr(each, name) for each in periods) for name in ("lists", "fallbacks", "events")] == [11, 11, 8]
    assert periods[0].p50 is None
    assert any(each.p50 and each.p50 <= each.p99 for each in periods)


def test_one_eager_user_widens_the_interval(site):
    for n in range(20):
        for placement, user in (("many", n), ("one", "eager")):
            page = ask(site, user, placement=placement)
            if n % 2:
                answer(site, user, page, "click")
    rates = {each["placement"]: each["click_through"] for each in site.get("/v1/outcomes")["outcomes"]}
    assert rates["one"]["low"] < rates["many"]["low"] < rates["one"]["rate"] == 0.5


def test_a_split_is_stable_and_finds_the_better_model(shop_home):
    with Site(shop_home, split="popular,ials", split_share=0.3) as site:
        models = {}
        for user in range(200):
            page = ask(site, user)
            models[user] = page["model"]
            if user % (2 if page["model"] == "ials" else 20) == 0:
                answer(site, user, page, "click")
        assert ask(site, 0, model="popular")["model"] == "popular"  # asked for by name, so no part of the trial
        split = site.get("/v1/outcomes")["split"]
        assert split["first"]["lists"] + split["second"]["lists"] == 200
        assert 40 < split["second"]["lists"] < 80
        assert split["click_through"]["low"] > 0
        assert split["conversion"]["low"] < 0 < split["conversion"]["high"]
        assert all(ask(site, user)["model"] == models[user] for user in range(30))

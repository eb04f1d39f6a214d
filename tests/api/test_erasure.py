"""An erased user leaves no trace, and is nobody's neighbour."""

import random

import redis
from sqlalchemy import select

from likewise.core.storage import deleting, tables
from likewise.core.storage.state import current_state
from tests.support.service_site import Site

NAME = "jane.doe@example.org"


def files_with(home, text):
    return [path for path in home.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def neighbors(site, user):
    return {node["user"] for tree in site.get(f"/v1/users/{user}/neighbors")["trees"].values() for node in tree}


def test_erasure_holds_in_every_table_cache_entry_file_and_version(tmp_path, database_url, redis_url):
    with Site(tmp_path, database_url=database_url, redis_url=redis_url, models="subspace") as site:
        tastes = {"twin": "abc", NAME: "abcz", "other": "ay", "third": "yx", "fourth": "yx"}
        site.send([{"user": user, "item": item, "rating": 5} for user, items in tastes.items() for item in items])
        site.send({"user": NAME, "item": "a", "type": "view"}, headers={"Idempotency-Key": f"{NAME}-1"})
        site.train()
        site.train()
        client = redis.Redis.from_url(redis_url)
        site.recommended(NAME)
        (theirs,) = client.keys("likewise:*:user:*")
        assert NAME in neighbors(site, "twin")
        assert site.recommended("twin")[0] == "z"

        site.ok("DELETE", f"/v1/users/{NAME}")

        assert not client.exists(theirs)
        assert files_with(tmp_path, NAME) == []
        with site.database.read() as connection:
            assert NAME not in str([connection.execute(select(table)).all() for table in tables.metadata.sorted_tables])
        for version in (2, 1):
            site.ok("POST", f"/v1/versions/{version}/activate")
            assert neighbors(site, "twin") == {"other", "third", "fourth"}
            assert site.recommended("twin")[0] == "y"
        site.send({"user": NAME, "item": "x", "rating": 5})  # the same id again is someone new
        assert NAME not in neighbors(site, "twin")


def test_no_copy_of_an_id_stays_in_pages_that_sqlite_has_rearranged(tmp_path):
    draw = random.Random(0)
    names = [f"user-{draw.getrandbits(64):x}-{'x' * draw.randrange(60)}." for _ in range(3000)]
    with Site(tmp_path) as site:
        for start in range(0, len(names), 100):
            site.send([{"user": name, "item": "i"} for name in names[start : start + 100]])
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("likewise.db*"))
        for name in sorted(names, key=lambda name: -stored.count(name.encode(), 0, 10**6))[:10]:
            assert files_with(tmp_path, name)
            site.ok("DELETE", f"/v1/users/{name}")
            assert files_with(tmp_path, name) == []


def test_the_log_is_emptied_later_if_a_long_read_was_in_the_way(tmp_path):
    with Site(tmp_path) as site:
        site.send({"user": NAME, "item": "i"})
        with site.database.read() as connection:
            connection.execute(select(tables.users)).all()
            site.ok("DELETE", f"/v1/users/{NAME}")
            assert (site.events(NAME), current_state(site.database).unscrubbed) == ([], 1)
        deleting.scrub(site.database)
        assert (files_with(tmp_path, NAME), current_state(site.database).unscrubbed) == ([], 0)

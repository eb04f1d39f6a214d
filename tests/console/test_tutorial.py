"""Runs the code of docs/tutorial.md against a real service."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.services import API_KEY, Service, wait_until

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def ids(found):
    return [entry["item"] for entry in found["items"]]


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Service(workers=1) as service:
        monkeypatch.setenv("RECOMMENDER_URL", service.url)
        monkeypatch.setenv("LIKEWISE_API_KEY", API_KEY)
        env = service.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        *steps, (_, nightly) = re.findall(r"```(sh|python)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
        names = {}
        for language, code in steps:
            if language == "sh":
                subprocess.run(["sh", "-ec", code], env=env, check=True)
            else:
                exec(code, names)

        def record(item):
            return service.get("/v1/items", item=item)["items"][0]

        for shelf in names["page"].values():
            assert len(ids(shelf)) == 4
            assert record(ids(shelf)[0])["categories"] == ["Camping"]
        again = names["product_page"]("bo", "alder-tent")["You may also like"]
        assert len(ids(again)) == 4 and names["clicked"] not in ids(again)

        extras = ids(names["extras"])
        assert len(extras) == 4 and not set(extras) & set(names["cart"])
        assert all(record(item)["attributes"]["price"] <= 30 for item in extras)

        next_week = names["weekly_emails"](["ada"])["ada"]
        assert len(set(names["emails"]["ada"] + next_week) - {"Alder Tent", "Alder Sleeping Bag"}) == 10

        def clicks():
            return {row["placement"]: row["clicked"] for row in service.get("/v1/outcomes")["outcomes"]}

        wait_until(lambda: clicks() == {"product": 1, "together": 0, "cart": 0, "email": 0}, "the outcomes")
        subprocess.run(["sh", "-ec", nightly], env=env, check=True)

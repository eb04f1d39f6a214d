"""Writes what this release stores, and the lists it gives: `python -m tests.formats.record`, once for each release.

An earlier release's archive is never written again. Later releases must open it.
"""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from likewise.core import fit, load
from likewise.core.data.sample_shop import Shop, sample_shop
from likewise.core.files.items import read_items
from likewise.core.files.options import ReadOptions
from likewise.core.models.registry import MODEL_NAMES
from likewise.core.storage.backup import back_up
from likewise.core.storage.database import Database
from likewise.core.storage.importing import import_events
from likewise.core.storage.items import import_items
from likewise.worker.trainer import train_now
from tests.support.cluster_client import Client

ARCHIVES = Path(__file__).with_name("releases")
_AISLES = ("Coffee", "Baking", "Camping")
_SMALL = {"factors": 4}


def saved_scores(folder, users):
    model = load(folder)
    return {user: {entry.item: entry.score for entry in model.recommend(user)} for user in users}


def _record(folder, scratch):
    whole = sample_shop(users=200, until=1.75e9)
    products = [product for product in whole.products if product.category in _AISLES]
    stocked = {product.item for product in products}
    shop = Shop(products, [event for event in whole.events if event.item in stocked])
    events, items = shop.write(scratch)
    erased, *users = list(dict.fromkeys(event.user for event in shop.events if event.rating))[:3]

    client = Client(home=scratch / "home", models=MODEL_NAMES, model_settings=_SMALL)
    with Database.open(client.settings) as database:
        import_items(database, read_items(items))
        import_events(database, client.settings, events, ReadOptions())
        assert train_now(database, client.settings).version
        with client:
            client.call(
                "POST", "/v1/events", {"user": users[0], "item": "新しい", "rating": 4, "time": None, "id": "e1"}
            )
            client.call("PATCH", f"/v1/items/{products[0].item}", {"hidden": True})
            client.call("DELETE", f"/v1/users/{erased}")
        with client:
            paths = [f"/v1/users/{user}/recommendations?model={name}" for name in MODEL_NAMES for user in users]
            paths += [f"/v1/items/{shop.events[0].item}/{kind}" for kind in ("similar", "together")]
            lists = {path: client.scores(path) for path in paths}
            history = f"/v1/events?user={users[0]}&user={erased}"
            answers = {"lists": lists, "events": {history: client.call("GET", history)["events"]}}
        back_up(database, client.store, folder / "service", lambda *_: None)

    fit(events, items=items, threads=1, **{"ials.factors": 4}).save(folder / "saved")
    answers["saved"] = saved_scores(folder / "saved", users)
    (folder / "answers.json").write_text(json.dumps(answers, indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as kept, tempfile.TemporaryDirectory() as scratch:
        _record(Path(kept), Path(scratch))
        print(shutil.make_archive(str(ARCHIVES / version("likewise")), "zip", kept))

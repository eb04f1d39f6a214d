from itertools import count

import pytest

from likewise.core.data.sample_shop import sample_shop, write_rows
from likewise.core.files.options import ReadOptions
from likewise.core.settings import load_settings
from likewise.core.storage.database import Database
from likewise.core.storage.importing import import_events
from likewise.core.storage.model_store import ModelStore
from likewise.core.storage.trainings import Trainings
from likewise.core.storage.versions import Versions
from likewise.worker.trainer import train_now


class Site:
    """A service's database and store, trained in this process."""

    def __init__(self, folder, **settings):
        self.given = {"home": folder / "home", "models": "ials", "workers": 1, "retrain": False, **settings}
        self.settings = load_settings(**self.given)
        self.database, self.store = Database.open(self.settings), ModelStore.of(self.settings)
        self.trainings, self.versions = Trainings(self.database), Versions(self.database, self.store)
        self._files = (folder / f"events-{number}.csv" for number in count())

    def add(self, events):
        return import_events(self.database, self.settings, write_rows(next(self._files), events), ReadOptions())

    def train(self, cold=False, **settings):
        return train_now(self.database, load_settings(**self.given | settings), cold)

    def arrays(self, version):
        return {name: array.tobytes() for name, array in self.versions.load(version).models.arrays().items()}


@pytest.fixture
def open_site(tmp_path_factory):
    sites = []

    def open_one(**settings):
        sites.append(Site(tmp_path_factory.mktemp("site"), **settings))
        return sites[-1]

    yield open_one
    for site in sites:
        site.database.close()


@pytest.fixture
def site(open_site):
    return open_site()


@pytest.fixture(scope="session")
def events():
    """About 25,000, oldest first, of which none replaces another."""
    made = sample_shop(users=800, until=1.7e9).events
    rated = {(event.user, event.item): event for event in made if event.rating}
    return [event for event in made if not event.rating or rated[event.user, event.item] is event]

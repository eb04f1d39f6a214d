import shutil

import pytest

from likewise.core.data.sample_shop import sample_shop
from likewise.core.files.items import read_items
from likewise.core.files.options import ReadOptions
from likewise.core.models.registry import MODEL_NAMES
from likewise.core.settings import Settings
from likewise.core.storage.database import Database
from likewise.core.storage.importing import import_events
from likewise.core.storage.items import import_items
from likewise.worker.trainer import train_now
from tests.support.service_site import Site


@pytest.fixture
def site(tmp_path, database_url):
    """An empty service on each database."""
    with Site(tmp_path, database_url=database_url, models="ials,subspace") as site:
        yield site


@pytest.fixture(scope="session")
def _trained_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    settings = Settings(home=folder / "home", models=MODEL_NAMES)
    events, items = sample_shop(users=120).write(folder)
    with Database.open(settings) as database:
        import_events(database, settings, events, ReadOptions())
        import_items(database, read_items(items))
        record = train_now(database, settings)
    assert record.state == "succeeded", record.error
    return settings.home


@pytest.fixture
def shop_home(_trained_home, tmp_path):
    """A data folder with the sample shop, and a version that has every model."""
    return shutil.copytree(_trained_home, tmp_path / "home")


@pytest.fixture
def shop(shop_home, redis_url):
    with Site(shop_home, redis_url=redis_url, models=MODEL_NAMES) as site:
        yield site


@pytest.fixture(params=["cached", "uncached"])
def either_shop(request, shop_home):
    redis_url = request.getfixturevalue("redis_url") if request.param == "cached" else None
    with Site(shop_home, redis_url=redis_url, models=MODEL_NAMES) as site:
        yield site

import pytest

from likewise.core.models.registry import MODEL_NAMES
from tests.support.ranking_site import Site


@pytest.fixture(params=[False, True], ids=["fresh", "cached"])
def cached(request):
    return request.param


@pytest.fixture(params=MODEL_NAMES)
def any_site(request, cached):
    return Site(request.param, cached)


@pytest.fixture
def site(cached):
    return Site("ials", cached)

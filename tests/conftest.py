"""Fixtures for every test: a clean environment, and real servers that start when first asked for."""

import os

import pytest

from tests.support import services


@pytest.fixture(scope="session", autouse=True)
def _clean_environment():
    """The developer's own settings and cloud account must not reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("LIKEWISE_", "AWS_")):
                patch.delenv(name)
        for name, value in services.S3_ACCOUNT.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def _redis():
    with services.Redis() as server:
        yield server


@pytest.fixture
def redis_url(_redis):
    """An empty Redis. A test that kills or freezes it starts a `services.Redis` of its own."""
    _redis.client().flushall()
    return _redis.url


@pytest.fixture(scope="session")
def _postgres():
    with services.Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(_postgres):
    """An empty PostgreSQL database."""
    return _postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/likewise.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture(scope="session")
def _s3():
    with services.S3() as server:
        yield server


@pytest.fixture
def s3_url(_s3, monkeypatch):
    """An empty bucket. The environment leads to its server."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _s3.url)
    return _s3.new_bucket()

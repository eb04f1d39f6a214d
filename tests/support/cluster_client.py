"""The API in this process."""

from likewise.api.app import create_app
from likewise.core.settings import load_settings
from likewise.core.storage.model_store import ModelStore
from tests.support.services import API_KEY


class Client:
    """A service's settings. As a context manager, it runs their API."""

    def __init__(self, **settings):
        self.given = {"api_key": API_KEY, "explore": 0, "workers": 1, "access_log": False, **settings}
        self.settings = load_settings(**self.given)
        self.store = ModelStore.of(self.settings)

    def __enter__(self):
        self._app = create_app(self.settings)
        return self

    def __exit__(self, *_):
        self._app.extensions["close"]()

    def call(self, method, path, body=None):
        key = {"Authorization": f"Bearer {API_KEY}"}
        response = self._app.test_client().open(path, method=method, json=body, headers=key)
        assert response.status_code < 300, response.text
        return response.json if response.data else None

    def scores(self, path):
        return {entry["item"]: entry["score"] for entry in self.call("GET", path)["items"]}

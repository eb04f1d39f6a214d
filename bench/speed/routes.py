"""The least that a Flask app can do to serve a list. Neither checks a key or its input, filters or logs."""

import os
import sqlite3
import threading

from flask import Flask, Response

_PATH = "/v1/users/<user>/recommendations"


def from_redis() -> Flask:
    from redis import Redis

    app, cache = Flask(__name__), Redis.from_url(os.environ["REDIS_URL"])

    @app.get(_PATH)
    def recommendations(user: str) -> Response:
        return Response(cache.get(f"bare:{user}"), mimetype="application/json")

    return app


def from_implicit() -> Flask:
    import numpy as np
    from scipy.sparse import csr_matrix

    from bench.speed.sides.implicit import model_of
    from bench.speed.sides.serve import CONFIDENCE

    app, local, database = Flask(__name__), threading.local(), sqlite3.connect(os.environ["DATABASE"])
    ids = dict(database.execute("SELECT key, id FROM items"))
    users, items = np.array(database.execute("SELECT user_key, item_key FROM events").fetchall()).T
    weights, n_items = np.full(len(users), CONFIDENCE, np.float32), max(ids) + 1
    model = model_of(threads=1, factors=int(os.environ["FACTORS"]), iterations=10)
    model.fit(csr_matrix((weights, (users, items)), (users.max() + 1, n_items)), show_progress=False)
    history = "SELECT item_key FROM events JOIN users ON user_key = users.key WHERE users.id = ?"

    @app.get(_PATH)
    def recommendations(user: str) -> dict[str, object]:
        if not hasattr(local, "database"):
            local.database = sqlite3.connect(os.environ["DATABASE"])
        seen = [key for (key,) in local.database.execute(history, (user,))]
        row = csr_matrix((weights[: len(seen)], seen, [0, len(seen)]), (1, n_items))
        keys, scores = model.recommend(0, row, recalculate_user=True)
        return {"items": [{"item": ids[k], "score": s} for k, s in zip(keys.tolist(), scores.tolist(), strict=True)]}

    return app

"""Generated events in which each user keeps to one of a few genres."""

import numpy as np

from likewise.core.data.event_types import EventTypes
from likewise.core.data.events import NO_TIME, EventLog, Events
from likewise.core.data.ids import IdMap
from likewise.core.data.scale import Scale

GENRES, ITEMS = 4, 80
TYPES = EventTypes()
STARS = Scale()


def log_of(rows, scale=STARS, n_users=None, n_items=None):
    """From (user, item, rating or type[, time]) rows."""
    user, item = (np.array([row[at] for row in rows], np.int32) for at in (0, 1))
    kinds = [row[2] if isinstance(row[2], str) else "rating" for row in rows]
    return EventLog(
        user,
        item,
        np.array([TYPES.code(kind) for kind in kinds], np.uint8),
        np.array([1 if isinstance(row[2], str) else row[2] for row in rows], np.float32),
        np.array([row[3] if len(row) > 3 else NO_TIME for row in rows], np.float64),
        n_users or int(user.max()) + 1,
        n_items or int(item.max()) + 1,
        scale,
    )


def events_of(rows, **options):
    log = log_of(rows, **options)
    return Events(log, IdMap(map(str, range(log.n_users))), IdMap(map(str, range(log.n_items))))


def genre_rows(users=160, seed=0):
    """User u rates items of genre u % 4 highly, and a few others low. Item i is of genre i % 4."""
    random = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        own = np.arange(ITEMS) % GENRES == user % GENRES
        for items, most, ratings in ((np.flatnonzero(own), 16, (4, 5)), (np.flatnonzero(~own), 10, (1, 2))):
            for item in random.choice(items, random.integers(most // 2, most), replace=False):
                rows.append((user, int(item), int(random.choice(ratings)), int(random.integers(1.6e9, 1.7e9))))
    return rows

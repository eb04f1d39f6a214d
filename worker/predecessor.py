"""The live version, in the terms of a new snapshot."""

from dataclasses import dataclass

import numpy as np

from likewise.core.arrays import Bools, Ints
from likewise.core.storage.snapshot import Snapshot
from likewise.core.storage.versions import Version, VersionRecord


@dataclass(frozen=True)
class Predecessor:
    version: Version
    record: VersionRecord
    old_row: Ints
    """For each of the snapshot's users, their row in the version, or -1."""
    old_column: Ints
    """Likewise for each of its columns."""

    @classmethod
    def of(cls, version: Version, record: VersionRecord, data: Snapshot) -> "Predecessor":
        rows = np.searchsorted(version.user_keys, data.user_keys).clip(max=len(version.user_keys) - 1)
        old_row = np.where(version.user_keys[rows] == data.user_keys, rows, -1).astype(np.int32)
        shared = min(len(version.column_of_item), len(data.column_of_item))
        old, new = version.column_of_item[:shared], data.column_of_item[:shared]
        old_column = np.full(data.log.n_items, -1, np.int32)
        np.maximum.at(old_column, new[new >= 0], old[new >= 0])
        return cls(version, record, old_row, old_column)

    def unseen(self, data: Snapshot) -> Bools:
        """The events of users it knew that it cannot have learned from.

        Arriving later is not enough: an event may have been deleted or replaced, and sent again.
        """
        log = data.log
        still_there = np.bincount(log.user[~data.is_new], minlength=log.n_users)
        known = (self.old_row >= 0) & (still_there > 0)
        untouched = still_there == self.version.user_events[self.old_row]
        unseen: Bools = data.is_new & known[log.user] & (untouched[log.user] | (log.time > self.record.basis["latest"]))
        return unseen

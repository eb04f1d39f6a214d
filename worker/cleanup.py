"""Removes the versions and job folders that nothing uses any more."""

from likewise.core.storage.lease import Lease
from likewise.core.storage.model_store import ModelStore
from likewise.core.storage.trainings import open_ids
from likewise.core.storage.versions import FOLDER, forget_old_versions, training_of, version_records
from likewise.worker.transfer import JOBS


def clean_store(lease: Lease, store: ModelStore, keep_versions: int) -> None:
    # Listed before the database is read: a folder made in between is not on the list, and so is safe.
    found = [(parent, name) for parent in (FOLDER, JOBS) for name in store.names(parent)]
    with lease.write() as connection:
        forget_old_versions(connection, keep_versions)
        kept, under_way = {record.folder for record in version_records(connection)}, open_ids(connection)
    for parent, name in found:
        in_use = training_of(name) in under_way or (parent == FOLDER and name in kept)
        if name.startswith(f"{lease.service}-") and not in_use:
            store.remove(f"{parent}/{name}")

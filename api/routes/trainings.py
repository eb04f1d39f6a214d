"""Trainings, the versions that they make, and how those fare."""

import time
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from likewise.api.routes.events import Time
from likewise.api.routing import Call, Routes
from likewise.core.data.item import Strict
from likewise.core.settings.serving import ADMIN
from likewise.core.storage.outcomes import FACETS, Report, outcome_report
from likewise.core.storage.trainings import STATES
from likewise.core.storage.upkeep import TRAFFIC_SECONDS

routes = Routes()


class _Record(BaseModel):
    model_config = ConfigDict(from_attributes=True, coerce_numbers_to_str=True)


class TrainingRequest(Strict):
    cold: bool = Field(False, description="Tune afresh, instead of starting from the live version.")


class Stage(_Record):
    name: str
    done: int
    total: int
    workers: dict[str, int] = Field(description="The number of shards that each ran.")


class Training(_Record):
    id: str
    state: Annotated[str, Field(json_schema_extra={"enum": list(STATES)})]
    trigger: str
    cold: bool
    created: datetime
    started: datetime | None
    finished: datetime | None
    stages: list[Stage]
    waiting: str | None = Field(description="What it is waiting for.")
    error: str | None = Field(description="Why it failed, or was rejected.")
    summary: list[str]
    version: str | None


class Trainings(_Record):
    trainings: list[Training]


class Version(_Record):
    id: str
    training: str
    created: datetime
    live: bool
    pinned: bool = Field(description="Rolled back to, so that background training is paused.")
    rejection: str | None
    models: list[str]
    events: int
    users: int
    items: int
    scores: dict[str, float]
    summary: list[str]


class Versions(_Record):
    versions: list[Version]


class OutcomeQuery(Strict):
    since: Time | None = Field(None, description="ISO 8601 or Unix time. By default all that is kept: 90 days.")
    until: Time | None = None
    by: tuple[Literal["model", "version", "placement"], ...] = Field((), description="By default all three.")


@routes.add("POST", "/v1/trainings", ADMIN, body=TrainingRequest, optional_body=True, returns=Training, status=202)
def start_training(call: Call, body: TrainingRequest) -> Training:
    """Queue a training. Requests that pile up merge into one."""
    record = call.service.trainings.queue(cold=body.cold)
    call.headers["Location"] = f"/v1/trainings/{record.id}"
    return Training.model_validate(record)


@routes.add("GET", "/v1/trainings", ADMIN, returns=Trainings)
def trainings(call: Call) -> Trainings:
    """The latest trainings."""
    return Trainings.model_validate({"trainings": call.service.trainings.recent()})


@routes.add("GET", "/v1/trainings/{id}", ADMIN, returns=Training)
def training(call: Call, id: int) -> Training:
    """A training's state and progress."""
    return Training.model_validate(call.service.trainings.get(id))


@routes.add("DELETE", "/v1/trainings/{id}", ADMIN, returns=Training)
def cancel_training(call: Call, id: int) -> Training:
    """Cancel a training."""
    return Training.model_validate(call.service.trainings.cancel(id))


@routes.add("GET", "/v1/versions", ADMIN, returns=Versions)
def versions(call: Call) -> Versions:
    """The versions that are kept, the newest first."""
    return Versions.model_validate({"versions": call.service.versions.all()})


@routes.add("POST", "/v1/versions/{id}/activate", ADMIN, returns=Version)
def activate(call: Call, id: int) -> Version:
    """Make a version live: roll back, or overrule a rejection."""
    return Version.model_validate(call.service.versions.activate(id))


@routes.add("GET", "/v1/outcomes", ADMIN, query=OutcomeQuery, returns=Report)
def outcomes(call: Call, query: OutcomeQuery) -> Report:
    """Click-through and conversion of the lists served, with 95% intervals."""
    service, now = call.service, time.time()
    service.traffic.flush()
    since = now - TRAFFIC_SECONDS if query.since is None else query.since
    until = now if query.until is None else query.until
    return outcome_report(service.database, service.settings, since, until, query.by or FACETS)

"""Whether the service is up, and its metrics."""

from typing import Literal

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from likewise.api.routing import Call, Routes
from likewise.core.errors import UnavailableError
from likewise.core.settings.serving import READ
from likewise.core.storage.state import current_state

routes = Routes()


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    version: str | None = Field(description="The version that this process serves; null before the first training.")


@routes.add("GET", "/healthz", None, returns=Health)
def health(call: Call) -> Health:
    """The process is alive."""
    return Health()


@routes.add("GET", "/readyz", None, returns=Readiness)
def readiness(call: Call) -> Readiness:
    """The database answers. Redis and a trained version are not needed."""
    try:
        served = call.service.rankers.current(current_state(call.service.database))
    except UnavailableError:
        raise UnavailableError("the database is unavailable") from None  # its address is not for callers without a key
    return Readiness(version=str(served.id) if served.version else None)


@routes.add("GET", "/metrics", READ, returns=str)
def metrics(call: Call) -> bytes:
    """Metrics for Prometheus."""
    call.headers["Content-Type"] = CONTENT_TYPE_PLAIN_0_0_4
    return call.monitor.exposition()

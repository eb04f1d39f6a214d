"""The whole path on large data. Where a tenth of the events came earlier in the run, the tables give the growth."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from bench.common import markdown_table
from bench.speed import sizing
from bench.speed.contest import Setup, duration
from bench.speed.latency import percentiles
from bench.speed.memory import PeakMemory
from bench.speed.processes import LIKEWISE, timed
from bench.speed.servers import api, home_of, once_live
from bench.speed.side import Side
from likewise.core.models.registry import DEFAULT_MODELS

_REQUESTS, _DEFAULT_FITS = 300, 10
_TENTH_OF = {"25m": "2.5m", "100m": "10m"}
_NOT_COMPARED = "100m"

Costs = dict[str, tuple[float, int]]
"""The seconds and the peak bytes of each step."""
_earlier: dict[tuple[str, str], Costs] = {}
_profiles: dict[str, sizing.Profile] = {}


def whole_path(setup: Setup) -> Iterator[str]:
    shape, costs = setup.shape, {}
    source, users = shape.csv(), np.load(shape.npz)["user"]
    askers = np.unique(users[:: max(len(users) // _REQUESTS, 1)]).tolist()
    with api() as service:
        service.stop()
        costs["`import`"] = timed([LIKEWISE, "import", source], service.env)
        with Side("likewise", setup) as side:
            trial = side.task("snapshot", lambda _: 0)(home=str(home_of(service)))
            costs["snapshot"] = trial.seconds, trial.peak_bytes
        costs["`train`"] = timed([LIKEWISE, "train"], service.env)
        costs["`export`"] = timed([LIKEWISE, "export", service.folder / "export.csv"], service.env)
        disk = sum(path.stat().st_size for path in home_of(service).rglob("*"))
        with PeakMemory(service.start().process.pid) as serving:
            client, latencies = once_live(service), []
            for model in DEFAULT_MODELS:
                requests = [("GET", f"/v1/users/{user}/recommendations?model={model}", None) for user in askers]
                latencies.append([f"`{model}`", *percentiles(client, requests)[0]])
    if shape.name != _NOT_COMPARED:
        with Side("implicit", setup) as side:
            trial = side.task("default_fit", lambda _: 0)()
            costs[f"a default fit of implicit, times {_DEFAULT_FITS}"] = _DEFAULT_FITS * trial.seconds, trial.peak_bytes
    yield f"{len(users):,} events; the data folder has {disk / 2**20:,.0f} MB.\n\n{_table('path', shape.name, costs)}"
    yield f"Serving took {serving.bytes / 2**20:,.0f} MB.\n\n" + markdown_table(["model", "p50", "p99"], latencies)


def stages(setup: Setup) -> Iterator[str]:
    with Side("likewise", setup) as side:
        side.call("training", models=DEFAULT_MODELS, warming_up=True)
        trial = side.task("training", lambda _: 0)(models=DEFAULT_MODELS)
        _profiles[setup.shape.name] = profile = sizing.Profile.read(side.out)
    seconds = Counter({"tuning": profile.tuning_seconds, "in the trainer": profile.trainer_seconds})
    for each in profile.rounds:
        seconds[each.label] += each.seconds
    costs = {label: (spent, 0) for label, spent in seconds.items()} | {"in all": (trial.seconds, trial.peak_bytes)}
    yield f"The default training on {setup.shape}, by stage.\n\n{_table('stages', setup.shape.name, costs)}"
    if tenth := _profiles.get(_TENTH_OF.get(setup.shape.name, "")):
        expected = sum(sizing.predicted(tenth, sizing.Link(0, math.inf), setup.threads, growth=10).values())
        yield f"From the run on a tenth, the sizing model expects {duration(expected)}.\n"
        yield sizing.estimate(profile, sizing.measured_link(), len(np.load(setup.shape.npz)["held"]))


def _table(kind: str, shape: str, costs: Costs) -> str:
    _earlier[kind, shape] = costs
    tenth, rows = _earlier.get((kind, _TENTH_OF.get(shape, "")), {}), []
    for step, (seconds, peak) in costs.items():
        growth = [f"{now / then:.1f}×" for now, then in zip((seconds, peak), tenth.get(step, ()), strict=False) if then]
        rows.append([step, duration(seconds), f"{peak / 2**20:,.0f}" if peak else "", ", ".join(growth)])
    return markdown_table(["step", "time", "peak MB", "growth over a tenth: time, memory"], rows)

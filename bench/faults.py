"""The long form of the fault suite: seeded faults under load, and the check of all that the clients saw."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

from bench.common import markdown_table
from tests.faults.faults import FAULTS, Fault
from tests.faults.history import BUY, HIDE, LIST, PROBE, Call, Span
from tests.faults.rigs import Cluster, OneMachine
from tests.support.services import S3_ACCOUNT

_REDIS_PATIENCE = 3.0


@click.command()
@click.option("--faults", "number", default=200, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--only", default="", help="Only the faults whose name has this text.")
@click.option("--models", default="ials", show_default=True)
def main(number: int, seed: int, only: str, models: str) -> None:
    """Exit with 0 if every promise held."""
    for name in [name for name in os.environ if name.startswith(("LIKEWISE_", "AWS_"))]:
        del os.environ[name]
    os.environ.update(S3_ACCOUNT)
    kinds = [fault for fault in FAULTS if only in fault.name]
    if not kinds:
        raise click.BadParameter("no fault has this in its name", param_hint="--only")
    plan = _plan(kinds, number, random.Random(seed))
    during: dict[str, list[Call]] = {fault.name: [] for fault in kinds if fault in plan}
    shares = [its for rig in (Cluster, OneMachine) if (its := [fault.name for fault in plan if fault.rig is rig])]
    calls, broken, identical = [], [], 0
    with ProcessPoolExecutor(len(shares)) as pool:
        for spans, its_calls, its_broken, its_identical in pool.map(partial(_run, seed, models), shares):
            for span in spans:
                during[span.name] += filter(span.covers, its_calls)
            calls, broken, identical = calls + its_calls, broken + its_broken, identical + its_identical
    broken += [
        f"slow: {call} (during {name})"
        for name, its in during.items()
        for call in its
        if name.startswith("Redis") and call.ended - call.began > _REDIS_PATIENCE
    ]
    times = Counter(fault.name for fault in plan)
    header = ["fault", "times", "requests", "unanswered", "503", "degraded", "longest wait, s"]
    click.echo(markdown_table(header, [(name, times[name], *_counts(its)) for name, its in during.items()]))
    done = Counter(call.kind for call in calls if call.is_exact)
    click.echo(
        f"{len(plan)} faults, {len(calls):,} requests. Checked: "
        f"{sum(len(call.sent) for call in calls if call.ok and call.kind == BUY):,} acknowledged events, "
        f"{done[HIDE]:,} hides, {done[LIST]:,} lists for freshness, {done[PROBE]:,} lists against their version, "
        f"{identical} trainings against one thread. Broken promises: {len(broken)}."
    )
    if broken:
        raise click.ClickException("\n".join(broken[:20]))


def _run(seed: int, models: str, names: list[str]) -> tuple[list[Span], list[Call], list[str], int]:
    by_name = {fault.name: fault for fault in FAULTS}
    with by_name[names[0]].rig(seed, models) as rig:
        for done, name in enumerate(names, 1):
            began = time.monotonic()
            rig.strike(by_name[name])
            click.echo(f"{done}/{len(names)} {name} ({time.monotonic() - began:.1f} s)", err=True)
        broken = rig.verdict()
    return rig.spans, rig.load.calls, broken, rig.identical


def _plan(kinds: list[Fault], number: int, chance: random.Random) -> list[Fault]:
    """Shuffled rounds of all faults, so that none is left out."""
    rounds = [chance.sample(kinds, len(kinds)) for _ in range(number // len(kinds) + 1)]
    return [fault for each in rounds for fault in each][:number]


def _counts(calls: list[Call]) -> list[str]:
    statuses = Counter(call.status for call in calls)
    counts = len(calls), statuses[None], statuses[503], sum(call.ok and not call.is_exact for call in calls)
    return [*(f"{count:,}" for count in counts), f"{max(call.ended - call.began for call in calls):.1f}"]


if __name__ == "__main__":
    main()

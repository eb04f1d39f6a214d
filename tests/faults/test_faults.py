"""The short form of the fault suite: each fault once. `python -m bench.faults` is the long form."""

import pytest

from tests.faults.faults import FAULTS
from tests.faults.rigs import Cluster, OneMachine


@pytest.mark.parametrize("kind", [Cluster, OneMachine])
def test_every_promise_outlives_every_fault(kind):
    with kind(seed=0) as rig:
        for fault in FAULTS:
            if fault.rig is kind and not fault.slow:
                rig.strike(fault)
        assert rig.verdict() == []

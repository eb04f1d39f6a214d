from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from likewise.core.serving import turns


@pytest.mark.parametrize(("patience", "watched", "passes"), [(60, 0.2, False), (0.01, 60, True)])
def test_others_wait_for_a_request_unless_it_is_slow(monkeypatch, patience, watched, passes):
    monkeypatch.setattr(turns, "_PATIENCE", patience)
    order = turns.Turns()

    def enter():
        with order.take():
            return "served"

    with ThreadPoolExecutor(1) as pool, order.take():
        other = pool.submit(enter)
        assert bool(wait([other], watched).done) == passes
    assert other.result() == "served"

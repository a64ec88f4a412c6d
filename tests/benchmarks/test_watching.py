"""What the real rqt panel, with its images, costs a run on the same machine."""

from contextlib import closing
from statistics import quantiles

import pytest

from benchmarks.speed import Contender

pytest.importorskip("rqt_gui", reason="needs a ROS 2 install with rqt")


@pytest.mark.timeout(900)
def test_watched_beside_unwatched(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    with closing(Contender("topics", "sac", "cheetah-run", 2, rqt="true")) as watched:
        while watched.read_step() < 3000:  # Until rqt has loaded.
            watched.measure_rate()
        # A domain of its own, so that it never waits on a suspended node.
        monkeypatch.setenv("ROS_DOMAIN_ID", "49")
        with closing(Contender("topics", "sac", "cheetah-run", 2)) as alone:
            alone.warm_up()
            ratios = [watched.measure_rate() / alone.measure_rate() for _ in range(24)]
    low, middle, high = quantiles(ratios)
    print(f"\nwatched ÷ unwatched: median {middle:.3f}, quartiles [{low:.3f}, {high:.3f}]")
    assert high < 1.2, "something else disturbed the measurement"
    assert middle > 0.97

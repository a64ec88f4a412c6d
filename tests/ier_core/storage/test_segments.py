import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ier_core.config.settings import Settings
from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.replay.sampler import ReplaySampler
from ier_core.replay.sil_buffer import SilBuffer
from ier_core.replay.transitions import SpaceDimensions, Transitions
from ier_core.storage.replay_segments import ReplaySegmentStore

ROW_BYTES = 24


def add_rows(segments, replay, row_count):
    """Row n holds the observation n + 1, in episodes of 10 steps."""
    for index in range(replay.added, replay.added + row_count):
        segments.append(replay.add(Transitions(index + 1, 0, 0, index + 2, False), index % 10))
    segments.close()


@given(st.integers(1, 700), st.integers(0, 900), st.integers(0, 300))
def test_load_ignores_rows_written_after_the_checkpoint(capacity, row_count, extra_count):
    with tempfile.TemporaryDirectory() as directory:
        replay, restored = (
            ReplayBuffer(capacity, SpaceDimensions(1, 1)),
            ReplayBuffer(capacity, SpaceDimensions(1, 1)),
        )
        segments = ReplaySegmentStore(Path(directory), replay)
        add_rows(segments, replay, row_count)
        expected, checksums = replay.rows[: len(replay)].copy(), dict(segments.checksums)
        add_rows(segments, replay, extra_count)
        segments.prune(row_count)
        segments.truncate(row_count)
        assert ReplaySegmentStore(Path(directory), restored).load(row_count, checksums) == {}
        assert restored.added == row_count
        assert np.array_equal(restored.rows[: len(restored)], expected)
        assert len(list(Path(directory).glob("*.f32"))) <= capacity // 256 + 2


@pytest.mark.parametrize("changes", [{}, {"recency": 2.0, "return_steps": 3, "action_repeat": 2}])
def test_exactly_the_damaged_rows_are_never_sampled(tmp_path, changes):
    replay, restored = (
        ReplayBuffer(300, SpaceDimensions(1, 1)),
        ReplayBuffer(300, SpaceDimensions(1, 1)),
    )
    add_rows(segments := ReplaySegmentStore(tmp_path, replay), replay, 400)
    settings = Settings(batch_size=4000)
    (sil_buffer := SilBuffer(replay, settings)).end_episode()
    with (tmp_path / "replay-000000000000.f32").open("r+b") as file:
        file.seek(90 * ROW_BYTES)  # The buffer has overwritten the rows before 100.
        file.write(bytes(15 * ROW_BYTES))
    with (tmp_path / "replay-000000000256.f32").open("r+b") as file:
        file.seek(4 * ROW_BYTES + 5)
        file.write(b"\x01")
    damage = ReplaySegmentStore(tmp_path, restored).load(400, segments.checksums)
    assert list(damage.values()) == [[100, 101, 102, 103, 104], [260]]

    rng, valid = np.random.default_rng(0), set(range(105, 400)) - {260}
    batch = ReplaySampler(restored, Settings(batch_size=4000, **changes)).sample(rng)
    for indices in (batch.observation - 1, batch.next_observation - 2):
        assert set(indices.ravel()) <= valid if changes else set(indices.ravel()) == valid
    (restored_sil_buffer := SilBuffer(restored, settings)).load_state_dict(sil_buffer.state_dict())
    assert set(restored_sil_buffer.sample(rng).observation.ravel() - 1) == valid

"""Large files are worked through in blocks, whose size must not show in any result."""

import numpy as np
import pandas as pd
import pytest

import exact_ucrl as eu
from exact_ucrl.formats.logs import tally
from exact_ucrl.formats.models import listing
from exact_ucrl.formats.tables import cells


@pytest.mark.parametrize("size", [1, 7, 500])
def test_a_log_is_counted_alike_in_runs_of_any_length(monkeypatch, size):
    drawn = np.random.default_rng(0).integers(6, size=(2000, 5))
    frame = pd.DataFrame(drawn, columns=["state", "action", "next_state", "reward", "count"])
    monkeypatch.setattr(tally, "_MERGED_ROWS", size)
    log = eu.load_counts(frame, states=6)
    counts, paid = np.zeros((6, 6, 6), int), np.zeros((6, 6))
    np.add.at(counts, tuple(drawn.T[:3]), drawn[:, 4])
    np.add.at(paid, tuple(drawn.T[:2]), drawn[:, 3] * drawn[:, 4])
    assert (log.counts == counts).all() and np.allclose(log.mean_rewards * log.visits, paid)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_intervals_are_read_alike_in_blocks_of_any_length(tmp_path, monkeypatch, size):
    lines = ["0 0 0 1", "0 1 0 1/2", "0 1 1 0.5", "1 0 0 [0.25, 0.5] go", "1 0 1 [0.5,1]"]
    (path := tmp_path / "m.tra").write_text("\n".join(["2 3 5", *lines]))
    whole = eu.load_interval_mdp(path).confidence
    monkeypatch.setattr(listing, "_BLOCK_LINES", size)
    monkeypatch.setattr(cells, "_COMPILED_FROM", 0)
    parts = eu.load_interval_mdp(path).confidence
    assert (parts.lower == whole.lower).all() and (parts.upper == whole.upper).all()
    assert parts.lower[1, 0].tolist() == [0.25, 0.5] and parts.upper[0, 1].tolist() == [0.5, 0.5]
    path.write_text("\n".join(["2 3 5", *lines[:4], "1 0 1 [0.5,1"]))
    with pytest.raises(eu.InputError, match="line 6"):
        eu.load_interval_mdp(path)

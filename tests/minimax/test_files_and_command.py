import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest

from qdecide.estimators import BayesEstimator, InputError, bloch_state, minimax_estimator
from qdecide.estimators.bayes import bures_prior
from qdecide.estimators.minimax import HedgedLikelihood, MinimaxEstimator
from qdecide.experiments.minimax import load_estimator, save_estimator

FOUND = minimax_estimator("pauli", 6, family=bloch_state([(0, 0, 1), (0.6, 0.8, 0), (0, -0.5, 0)]))


def test_an_estimator_survives_its_file(tmp_path):
    save_estimator(FOUND, tmp_path / "e.json")
    loaded, counts = load_estimator(tmp_path / "e.json"), FOUND.design.all_counts()
    assert isinstance(loaded, MinimaxEstimator)
    assert (loaded.lower, loaded.upper, loaded.upper_from) == (
        FOUND.lower,
        FOUND.upper,
        "exhaustive",
    )
    assert np.array_equal(loaded.parameters, FOUND.parameters)
    assert np.allclose(loaded.estimate(counts), FOUND.estimate(counts), rtol=0, atol=1e-14)


def test_any_bayes_estimator_saves_and_no_other(tmp_path):
    save_estimator(BayesEstimator(bures_prior(degree=3), FOUND.design), tmp_path / "e.json")
    assert type(load_estimator(tmp_path / "e.json")) is BayesEstimator
    with pytest.raises(InputError, match="not a HedgedLikelihood"):
        save_estimator(HedgedLikelihood(FOUND.design), tmp_path / "e.json")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3, "new": 1}, "version is not 1"),
        ({"format": "counts"}, "format mark"),
        ({"weights": [1]}, "as many weights"),
        ({"shots": "many"}, "shots"),
        ({"settings": []}, "one or more settings"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, cause):
    save_estimator(FOUND, path := tmp_path / "e.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        load_estimator(path)


def test_the_command_saves_an_estimator_that_risk_samples(qdecide):
    found = qdecide("minimax --measurement sic --copies 4 --out solved --json").json
    assert found["lower"] <= 0.5099618
    assert found["upper"] >= 0.5099616
    assert {"index.html", "minimax-prior.svg", "minimax-risk.pdf"} <= {
        path.name for path in Path("solved").rglob("*")
    }
    run = qdecide(f"risk --estimator {found['estimator']} --trials 4000 --seed 1 --json").json
    assert run["analytic"] <= found["upper"]
    assert abs(run["empirical"] - run["analytic"]) < 4 * run["stderr"]


@pytest.mark.parametrize("family", ["disc", "cap:0.5", "pure-cap:0.5", "purity:0.7"])
def test_a_smaller_family_has_a_smaller_risk(qdecide, family):
    assert 0 < qdecide(f"minimax --copies 2 --family {family} --json").json["upper"] < 0.58


def test_the_command_says_when_it_stops_short(qdecide):
    outcome = qdecide("minimax --copies 10 --time-limit 0")
    assert "stopped short" in " ".join(outcome.out.split())
    assert "ran out of time" in outcome.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("minimax --copies 9000", "would fit"),
        ("minimax --measurement pauli --copies 4", "multiple of 3"),
        ("minimax --family cube", "--family takes"),
        ("minimax --family cap:wide", "needs a number"),
        ("minimax --gap 0", "gap must be"),
        ("risk --estimator missing.json", "cannot read"),
    ],
)
def test_bad_input_gets_one_line(qdecide, line, cause):
    qdecide(line).assert_refused(cause)


def test_a_full_disk_does_not_lose_the_printed_bounds(qdecide, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    outcome = qdecide("minimax --copies 2 --out solved")
    assert (outcome.status > 0, "lower 0.5882" in outcome.out) == (True, True)


def test_a_file_that_contradicts_itself_is_refused(tmp_path):
    save_estimator(minimax_estimator("sic", 2), path := tmp_path / "estimator.json")
    saved = json.loads(path.read_text())
    changes = {
        "lower bound": {"bounds": saved["bounds"] | {"lower": 5}},
        "one row": {"parameters": [[1]]},
    }
    for cause, change in changes.items():
        path.write_text(json.dumps(saved | change))
        with pytest.raises(InputError, match=cause):
            load_estimator(path)

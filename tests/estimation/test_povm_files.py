import json
from pathlib import Path

import numpy as np
import pytest

from qdecide.estimators import Povm, minimax_estimator
from qdecide.estimators.states import nearest_isometry, projectors

EFFECTS = projectors(nearest_isometry(np.random.default_rng(0).normal(size=(5, 4)).view(complex)))


def test_each_command_takes_a_povm_of_ones_own(qdecide):
    Path("own.json").write_text(
        json.dumps({"real": EFFECTS.real.tolist(), "imag": EFFECTS.imag.tolist()})
    )
    solved = qdecide("minimax --measurement own.json --copies 3 --json").json
    assert solved["upper"] == pytest.approx(minimax_estimator(Povm(EFFECTS), 3).upper)

    run = qdecide(
        "risk --measurement own.json --copies 3 --bloch 0,0.6,0 --trials 2000 --seed 1 --json"
    )
    assert run.json["analytic"] <= solved["upper"]
    assert abs(run.json["distance"]) < 4.5

    Path("y.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; h q[0]; s q[0];')
    found = qdecide(
        "tomography y.qasm --measurement own.json --shots 20000 --method ml --seed 1 --json"
    )
    assert found.json["state"]["imag"][1][0] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a list of effects"),
        ('{"real": [[1]]}', "'real' and 'imag'"),
        ("[[[1, 0], [0, 0.5]]]", "do not sum to the identity"),
        ("[[[1, 0], [0, NaN]]]", "finite"),
    ],
)
def test_bad_files_are_refused(qdecide, text, cause):
    Path("own.json").write_text(text)
    qdecide("minimax --measurement own.json").assert_refused(cause)

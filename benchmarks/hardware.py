"""What reaches IBM's service, and whether error bars hold there, on the tests' stand-in."""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import Row

from qdecide.experiments import clustering_study, plan, risk_study
from qdecide.experiments.risk.experiment import RiskExperiment

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.offline import go_offline
from support.service import DEVICE, Service

RUNS = 150


def spread(what, service, study, trials):
    """The real spread of a result over many runs, against the standard error that they report."""
    ready, found, exact = plan(study, trials, backend=DEVICE), [], True
    for service.seed in range(RUNS):
        service.jobs.clear()
        manifest = ready.manifest.model_copy(update={"seed": service.seed})
        with tempfile.TemporaryDirectory() as folder:
            found.append(replace(ready, manifest=manifest, out=Path(folder)).run().measured)
        exact &= service.shots == ready.cost.shots
    reported = np.sqrt(np.mean([each.stderr**2 for each in found]))
    ratio = np.std([each.mean for each in found], ddof=1) / reported
    allowed = 3 / np.sqrt(2 * RUNS)
    measured = f"spread {ratio:.2f} times the error; shots {'as' if exact else 'not as'} planned"
    return Row(what, measured, f"1 ± {allowed:.2f}", exact and abs(ratio - 1) <= allowed)


def rows():
    service = Service(readout=(0.005, 0.03))
    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ),
        patch("qdecide.experiments.backends.ibm.runner.time", service),
    ):
        go_offline(home)
        os.environ.update(service.environment)
        risk = risk_study(bloch=(0, 0, 1))
        yield spread("Risk, which is not twirled", service, risk, 100_000)
        with patch.object(RiskExperiment, "twirl", new=True):
            control = spread("The same, were it twirled", service, risk, 100_000)
        yield Row(control.what, control.measured)
        pairs = clustering_study(2, shots=256)
        yield spread("Clustering, 50 twirled draws of 256 shots", service, pairs, 50 * 256)
    service.close()

"""The kinds of study that a run folder can hold."""

from pkgutil import resolve_name
from typing import Any

from qdecide.estimators.errors import InputError
from qdecide.experiments.runs.study import Study

_STUDIES = {
    "risk": "risk.experiment:RiskStudy",
    "uniform-risk": "risk.uniform:UniformRiskStudy",
    "cluster": "clustering.experiment:ClusteringStudy",
    "cluster-inputs": "clustering.user_circuits.experiment:InputStudy",
    "cluster-rival": "clustering.baselines:RivalStudy",
    "cluster-survival": "clustering.survival:SurvivalStudy",
    "tomography": "reconstruction.experiment:TomographyStudy",
}


def study_class(kind: str) -> type[Study[Any, Any]]:
    """The class whose `kind` this is."""
    if kind not in _STUDIES:
        raise InputError(f"unknown kind of run {kind!r}: a newer qdecide may have written it")
    found: type[Study[Any, Any]] = resolve_name(f"qdecide.experiments.{_STUDIES[kind]}")
    return found

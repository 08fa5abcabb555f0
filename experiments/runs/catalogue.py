"""The kinds of study that a run folder can hold."""

from pkgutil import resolve_name
from typing import Any

from qdecide.estimators.errors import InputError
from qdecide.experiments.runs.study import Study

_STUDIES = {
    "risk": "estimation.risk:RiskStudy",
    "uniform-risk": "estimation.uniform:UniformRiskStudy",
    "cluster": "clustering.study:ClusteringStudy",
    "cluster-inputs": "clustering.own.study:InputStudy",
    "cluster-rival": "clustering.rivals:RivalStudy",
    "cluster-survival": "clustering.survival:SurvivalStudy",
    "tomography": "reconstruction.study:TomographyStudy",
}


def study_class(kind: str) -> type[Study[Any, Any]]:
    """The class whose `kind` this is."""
    if kind not in _STUDIES:
        raise InputError(f"unknown kind of run {kind!r}: a newer qdecide may have written it")
    found: type[Study[Any, Any]] = resolve_name(f"qdecide.experiments.{_STUDIES[kind]}")
    return found

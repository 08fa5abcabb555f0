import numpy as np
from arguments.common import DESIGN, MIXED, PRIOR, SAVED, SIC, call, new_axes, stop

from qdecide import estimators
from qdecide.estimators import bayes

BAYES, PAIRS = estimators.BayesEstimator(PRIOR, DESIGN), estimators.haar_prior(4, 3, seed=0)
FEW = [MIXED, np.diag([1, 0])]

CALLS = {
    "BayesEstimator": lambda: call(PRIOR, DESIGN),
    "BayesPredictor": lambda: call(PAIRS, SIC),
    "HedgedLikelihood": lambda: call(DESIGN),
    "Prior": lambda: call(FEW),
    "all_states": call,
    "best_hedged_likelihood": lambda: call(DESIGN),
    "bloch_cap": lambda: call(0.5),
    "bloch_disc": call,
    "bounded_purity": lambda: call(0.7),
    "bures_prior": lambda: call(degree=2),
    "classical_family": lambda: call(lambda p: [p, 1 - p], [(0, 1)]),
    "conditional_information": lambda: call(PRIOR, DESIGN),
    "dominating_estimator": lambda: call(BAYES, family=FEW, tolerance=0.1),
    "dominating_predictor": lambda: call([MIXED] * 4, PAIRS.states, SIC),
    "exact_risk": lambda: call(BAYES, MIXED),
    "failure_chance": lambda: call("linear inversion", DESIGN, MIXED),
    "finite_family": lambda: call(FEW),
    "haar_prior": lambda: call(2, 2),
    "hilbert_schmidt_prior": lambda: call(degree=2),
    "holevo_information": lambda: call(PAIRS, SIC),
    "is_optimal_prior": lambda: call(PRIOR),
    "load_estimator": lambda: call(SAVED / "estimator.json"),
    "measure_risk": lambda: call(trials=2),
    "measured_information": lambda: call(PAIRS, SIC, SIC),
    "minimax_estimator": lambda: call("sic", 2, family=FEW),
    "minimax_predictor": lambda: call(PAIRS.states, SIC),
    "no_observation_risk": lambda: call(0.5),
    "one_copy_risk": lambda: call(MIXED),
    "parametric_family": lambda: call(lambda p: np.diag([p, 1 - p]), [(0, 1)]),
    "plot_prior": lambda: call(new_axes(projection="3d"), PRIOR),
    "plot_risk_rays": lambda: call(new_axes(), estimators.one_copy_risk, PRIOR, 0.7),
    "plot_risk_slice": lambda: call(new_axes(), estimators.one_copy_risk),
    "polyhedron_prior": lambda: call("cube"),
    "predictive_risk": lambda: call([MIXED] * 4, SIC, PAIRS.states),
    "pure_states": call,
    "qubit_risk": lambda: call(0.5),
    "rank_measurements": lambda: call(["sic"], 1),
    "rank_one_risk": lambda: call(SIC, [0, 0, 1]),
    "reproduce": lambda: call("report", backend="aer", approve=stop),
    "risk_function": lambda: call(BAYES),
    "risk_study": call,
    "save_estimator": lambda: call(BAYES, "estimator.json"),
    "search_measurement": lambda: call(2, family=FEW, progress=stop),
    "sphere_prior": call,
    "worst_case": lambda: call(BAYES, family=FEW),
    "BayesEstimator.estimate": lambda: call(BAYES, [1, 0, 0, 0]),
    "BayesPredictor.predict": lambda: call(bayes.BayesPredictor(PAIRS, SIC), 0),
}
SENSIBLE = {}
# These values start long work, and are not tried.
SKIPPED = {
    "reproduce(approve)": [None, len],
    "reproduce(backend)": [None],
    "search_measurement(progress)": [None, len],
}

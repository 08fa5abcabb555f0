import numpy as np
from arguments.common import DESIGN, MIXED, PRIOR, SAVED, SIC, call, new_axes, stop

from qdecide import estimators
from qdecide.estimators import bayes, minimax

BAYES, PAIRS = estimators.BayesEstimator(PRIOR, DESIGN), estimators.haar_prior(4, 3, seed=0)
FEW = [MIXED, np.diag([1, 0])]
COLLECTIVE = minimax.CollectiveEstimator(2)
ADAPTIVE = minimax.AdaptiveEstimator(
    5, 1, 1, PRIOR, lower=0, upper=1, upper_from="search", converged=False
)

CALLS = {
    "CollectiveEstimator": lambda: call(2),
    "collective_minimax_risk": lambda: call(2),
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
    "minimax_sections": lambda: call({"progress": stop}),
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
    "CollectiveEstimator.estimate": lambda: call(COLLECTIVE, 1, (0, 0, 1)),
    "QubitStrategy.risk": lambda: call(COLLECTIVE, MIXED),
    "AdaptiveEstimator.estimate": lambda: call(ADAPTIVE, [0, 1, 0, 0, 1, 0]),
    "AdaptiveEstimator.second_axes": lambda: call(ADAPTIVE, [0, 1, 0]),
    "HedgedLikelihood.estimate": lambda: call(minimax.HedgedLikelihood(DESIGN), [1, 0, 0, 0]),
}
SENSIBLE = {
    "AdaptiveEstimator.second_axes(counts)": [np.ones(3), np.zeros((0, 3))],
    "CollectiveEstimator(copies)": [0],
    "collective_minimax_risk(copies)": [0],
    "minimax_estimator(copies)": [0],
    "rank_measurements(copies)": [0],
    "angle": [0, 2.5],
    "axis": [np.ones(3)],
    "hedge": [2.5],
    "is_optimal_prior(tolerance)": [0, 2.5, 10**30, float("inf")],
    "normal": [np.ones(3)],
    "outcome": [0],
    "path": ["nonsense"],
    "radius": [0, np.ones(3), [], np.zeros((2, 2, 2)), np.zeros((0, 3))],
    "rank_one_risk(bloch)": [np.zeros((0, 3))],
    "spins": [0],
    "time_limit": [0, 2.5, 10**30, float("inf")],
    "upper": [0, 2.5, 10**30],
}
# These values start long work, and are not tried.
SKIPPED = {
    "minimax_sections(sampling)": [{}],
    "reproduce(approve)": [None, len],
    "reproduce(backend)": [None],
    "search_measurement(progress)": [None, len],
}

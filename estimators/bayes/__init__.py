"""Priors, the Bayesian predictive estimator and its exact risk."""

"""The posterior over states: priors, the sampler and its checks."""

"""A collapsed Gibbs sampler for regression, over the mixture that Stan reports for the prior.

Coefficient j has a component k, and is N(0, sigma^2 variance[particle, k]), where a particle is one
draw of the hyperparameters. The coefficients with large components, the active set, are integrated
out. Other families reach this Gaussian regression by a surrogate or by random weights.
"""

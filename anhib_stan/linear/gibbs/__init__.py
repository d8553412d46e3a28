"""A collapsed Gibbs sampler for regression, over the mixture that Stan reports for the prior.

Coefficient j has a component k, and is N(0, sigma^2 variance[entry, k]), where `entry` is one of
the bank's draws of the hyperparameters. The coefficients with large components are integrated out.
"""

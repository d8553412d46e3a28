"""Plots of results and of priors. Each draws on `ax`, or on a new figure, and returns the axes."""

"""A prior as a finite mixture of normals: its hyperparameters, modes, posteriors and draws."""

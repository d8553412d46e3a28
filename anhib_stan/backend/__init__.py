"""Find or install CmdStan, build a model, run NUTS, and diagnose the run."""

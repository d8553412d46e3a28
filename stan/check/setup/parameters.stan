// The prior's own parameters are all there is.

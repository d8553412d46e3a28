vector<multiplier=center_se>[learn_center] shift; // (center - origin) / noise_scale
vector<multiplier=0.25>[learn_sigma] log_scale; // log(sigma / noise_scale)

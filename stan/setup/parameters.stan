array[learn_center] real shift; // (center - origin) / noise_scale, over its standard error
array[learn_sigma] real log_scale; // 4 log(sigma / noise_scale)

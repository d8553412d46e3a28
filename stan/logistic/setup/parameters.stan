vector[p] w; // sets each local variance; close to standard normal
vector[q + p] standard; // see scaled_coefficients()

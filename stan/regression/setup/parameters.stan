vector[p] w; // sets each local variance; close to standard normal
vector[gates] gate; // see gated()

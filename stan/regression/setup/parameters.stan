vector[p] w; // sets each local variance; close to standard normal

# Normal means, wavelet denoising and regression from R, with cmdstanr and no Python.
# Usage: CMDSTAN=/path/to/cmdstan Rscript fit.R PATH/TO/stan OUTPUT_FOLDER
arguments <- commandArgs(trailingOnly = TRUE)
source(file.path(arguments[1], "anhib_stan.R"))

posterior_mean <- function(found, name) {
  unname(colMeans(posterior::as_draws_matrix(posterior::subset_draws(found$draws, name))))
}
keep <- function(name, ...) {
  write.csv(data.frame(...), file.path(arguments[2], name), row.names = FALSE)
}
set.seed(1)

x <- c(rep(6, 5), rep(0, 45)) + rnorm(50)
found <- fit_means(x, sigma = 1, seed = 1)
keep("means.csv", x, theta = posterior_mean(found, "theta"), log_lik = posterior_mean(found, "log_lik"))

y <- as.numeric(Nile)
found <- fit_wavelet(y, sigma = 120, levels = 2, seed = 1)
keep("wavelet.csv", y, f = posterior_mean(found, "f"))

X <- scale(mtcars[, -1])
found <- fit_regression(X, mtcars$mpg, sigma = "jeffreys", standardize = FALSE, seed = 1)
keep("cars.csv", X, y = mtcars$mpg, log_lik = posterior_mean(found, "log_lik"))
keep("beta.csv", beta = posterior_mean(found, "beta"))

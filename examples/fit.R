# Normal means, wavelet denoising and regression from R, with cmdstanr and no Python.
# Usage: Rscript fit.R PATH/TO/stan OUTPUT_FOLDER
library(cmdstanr)
arguments <- commandArgs(trailingOnly = TRUE)
stan <- normalizePath(arguments[1])
output <- normalizePath(arguments[2])

# The include path picks the setup. Each setup gets an executable of its own name.
compile <- function(prior, setup = ".") {
  cmdstan_model(
    file.path(stan, paste0(prior, ".stan")),
    exe_file = file.path(output, paste0(prior, "_", sub(".", "means", setup, fixed = TRUE))),
    include_paths = c(file.path(stan, setup), stan),
    cpp_options = list(CXXFLAGS_OPTIM = "-DSTAN_NO_RANGE_CHECKS", PRECOMPILED_HEADERS = "false")
  )
}
anhib <- list(a0 = 20, b0 = 20, alpha0 = 1, beta0 = 1, tau_given = 0)
fit <- function(model, data) {
  model$sample(c(data, anhib), seed = 1, parallel_chains = 4, iter_warmup = 250, init = 0.5,
               adapt_delta = 0.95, refresh = 0)
}
posterior_mean <- function(fitted, name) unname(colMeans(fitted$draws(name, format = "matrix")))
keep <- function(name, ...) write.csv(data.frame(...), file.path(output, name), row.names = FALSE)
set.seed(1)

# Normal means, with sigma = 1.
means <- compile("anhib")
means_data <- function(x, sigma) {
  list(n = length(x), x = x, noise_scale = sigma, learn_sigma = 0, origin = 0, learn_center = 0,
       unequal = 0, relative_se = numeric(), tabulated = 0, count = numeric(),
       groups = 1, group = integer(), draw_theta = 1)
}
x <- c(rep(6, 5), rep(0, 45)) + rnorm(50)
fitted <- fit(means, means_data(x, 1))
keep("means.csv", x, theta = posterior_mean(fitted, "theta"), log_lik = posterior_mean(fitted, "log_lik"))

# Wavelets: two Haar levels of the Nile's flow, each a group of means.
y <- as.numeric(Nile)
pairs <- function(n, sign) kronecker(diag(n / 2), t(c(1, sign))) / sqrt(2)
details <- rbind(pairs(100, -1), pairs(50, -1) %*% pairs(100, 1))
d <- drop(details %*% y)
fitted <- fit(means, modifyList(means_data(d, 120), list(groups = 2, group = rep(1:2, c(50, 25)))))
keep("wavelet.csv", y, f = y + drop(t(details) %*% (posterior_mean(fitted, "theta") - d)))

# Regression, with a flat intercept and Jeffreys' prior on sigma.
X <- scale(mtcars[, -1])
fitted <- fit(compile("anhib", "regression"), list(
  n = nrow(X), p = ncol(X), q = 1, X = X, U = matrix(1, nrow(X)), y = mtcars$mpg,
  observations = nrow(X), learn_sigma = 1, noise_scale = 1, noise_df = 0, pointwise = 1
))
keep("cars.csv", X, y = mtcars$mpg, log_lik = posterior_mean(fitted, "log_lik"))
keep("beta.csv", beta = posterior_mean(fitted, "beta"))

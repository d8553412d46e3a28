# Usage: Rscript cmdstanr.R FOLDER ROWS COLUMNS JOB. FOLDER/in holds a matrix whose last column is the
# data, after any predictors. Our own R function for JOB fits it, and the posterior means are written.
a <- commandArgs(trailingOnly = TRUE)
script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "..", "stan", "anhib_stan.R"))
x <- matrix(readBin(file.path(a[1], "in"), "double", prod(as.numeric(a[2:3]))), as.numeric(a[2]))
y <- x[, ncol(x)]
found <- switch(a[4],
  means = fit_means(y, seed = 1),
  wavelet = fit_wavelet(y, seed = 1),
  regression = fit_regression(x[, -ncol(x)], y, seed = 1)
)
writeBin(unname(colMeans(posterior::as_draws_matrix(found$draws))), file.path(a[1], "out"))

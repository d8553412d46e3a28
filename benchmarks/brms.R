# Usage: Rscript brms.R FOLDER ROWS COLUMNS CORES ADAPT_DELTA SEED CACHE. The last column is y.
suppressMessages(library(brms))
a <- commandArgs(trailingOnly = TRUE)
number <- as.numeric(a[2:6])
table <- as.data.frame(matrix(readBin(file.path(a[1], "in"), "double", prod(number[1:2])), number[1]))
names(table)[number[2]] <- "y"
table$y <- drop(scale(table$y))
shrinkage <- set_prior(horseshoe(df = 1, scale_global = 1), class = "b")
code <- make_stancode(y ~ ., table, prior = shrinkage, backend = "cmdstanr")
model <- cmdstanr::cmdstan_model(cmdstanr::write_stan_file(code, a[7]))
data <- lapply(make_standata(y ~ ., table, prior = shrinkage), identity)
seconds <- system.time(fit <- model$sample(
  data, seed = number[5], chains = number[3], parallel_chains = number[3], iter_warmup = 500,
  adapt_delta = number[4], refresh = 0, diagnostics = NULL
))[["elapsed"]]
divergences <- sum(fit$sampler_diagnostics()[, , "divergent__"])
writeBin(c(seconds, divergences, fit$draws(c("hs_global", "sigma", "b"))), file.path(a[1], "out"))

# Usage: Rscript brms.R FOLDER ROWS COLUMNS CORES ADAPT_DELTA SEED CACHE FAMILY FORMULA.
# The columns are V1, V2, ..., and the last is y.
suppressMessages(library(brms))
a <- commandArgs(trailingOnly = TRUE)
number <- as.numeric(a[2:6])
family <- a[8]
table <- as.data.frame(matrix(readBin(file.path(a[1], "in"), "double", prod(number[1:2])), number[1]))
names(table)[number[2]] <- "y"
if (family %in% c("gaussian", "student")) table$y <- drop(scale(table$y))
formula <- as.formula(a[9])
shrinkage <- set_prior(horseshoe(df = 1, scale_global = 1), class = "b")
code <- make_stancode(formula, table, family = family, prior = shrinkage, backend = "cmdstanr")
model <- cmdstanr::cmdstan_model(cmdstanr::write_stan_file(code, a[7]),
                                 cpp_options = list(PRECOMPILED_HEADERS = "false"))
data <- lapply(make_standata(formula, table, family = family, prior = shrinkage), identity)
seconds <- system.time(fit <- model$sample(
  data, seed = number[5], chains = number[3], parallel_chains = number[3], iter_warmup = 500,
  adapt_delta = number[4], refresh = 0, diagnostics = NULL
))[["elapsed"]]
divergences <- sum(fit$sampler_diagnostics()[, , "divergent__"])
judged <- intersect(c("hs_global", "sigma", "nu", "shape", "sd_1", "sd_2", "b"), fit$metadata()$stan_variables)
writeBin(c(seconds, divergences, fit$draws(judged)), file.path(a[1], "out"))

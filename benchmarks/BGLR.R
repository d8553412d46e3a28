# Usage: Rscript BGLR.R FOLDER ROWS COLUMNS CORES ITERATIONS THIN SEED. The last column is y.
# One BayesC chain on each core, under priors near our spike and slab's: Beta(1, 4) for inclusion,
# one degree of freedom for the slab's variance, and flat for sigma^2.
# It writes the seconds, and then sigma^2 and beta for each draw.
a <- commandArgs(trailingOnly = TRUE)
number <- as.numeric(a[2:7])
table <- matrix(readBin(file.path(a[1], "in"), "double", prod(number[1:2])), number[1])
spread <- var(table[, number[2]])
prefix <- function(chain) file.path(a[1], paste0("chain", chain))
invisible(loadNamespace("BGLR"))
seconds <- system.time(parallel::mclapply(seq_len(number[3]), function(chain) {
  set.seed(100 * number[6] + chain)
  terms <- list(list(X = table[, -number[2]], model = "BayesC", saveEffects = TRUE,
                     probIn = 1e-3, counts = 3, df0 = 1, S0 = 0.01 * spread))
  BGLR::BGLR(table[, number[2]], ETA = terms, nIter = number[4], burnIn = number[4] / 5,
             df0 = -2, S0 = 1e-12 * spread, thin = number[5], saveAt = prefix(chain), verbose = FALSE)
  NULL
}, mc.cores = number[3]))[["elapsed"]]
draws <- lapply(seq_len(number[3]), function(chain) {
  beta <- BGLR::readBinMat(paste0(prefix(chain), "ETA_1_b.bin"))
  t(cbind(tail(scan(paste0(prefix(chain), "varE.dat"), quiet = TRUE), nrow(beta)), beta))
})
writeBin(c(seconds, unlist(draws)), file.path(a[1], "out"))

# Sparse shrinkage priors from R, with cmdstanr and no Python. Leave this file beside the Stan files.
#
#   source("stan/anhib_stan.R")
#   found <- fit_means(x, sigma = 1)
#   posterior::summarise_draws(found$draws)
#
# Each fit_* returns list(draws, fit): draws in your units, and cmdstanr's own object. `prior` names
# a Stan file, `constants` replaces some of its defaults, and `...` goes to cmdstanr's $sample().

anhib_stan_folder <- local({
  sourced <- Filter(Negate(is.null), lapply(sys.frames(), function(frame) frame$ofile))
  path <- sourced[[length(sourced)]]
  # With chdir = TRUE, source() has already moved into the file's folder.
  dirname(normalizePath(if (file.exists(path)) path else basename(path), mustWork = TRUE))
})

#' A prior's data fields, for p coefficients and n observations. A `_given` of 0 is learned.
#' `information` is the precision with which the data measure a coefficient, at sigma = 1.
prior_constants <- function(prior, p, n = p, information = 1, constants = list()) {
  all <- list(
    anhib = list(a0 = 20, b0 = 20, alpha0 = 1, beta0 = 1, tau_given = 0),
    hib = list(a = 0.5, b = 0.5, s = 0, tau_given = 0),
    horseshoe = list(tau_given = 0),
    strawderman_berger = list(tau_given = 1),
    neg = list(gamma = 0.75, tau_given = 1),
    laplace = list(tau_given = 0),
    cauchy = list(nu = 1, tau_given = 0),
    student_t = list(nu = 3, tau_given = 0),
    normal_jeffreys = list(epsilon = 0.05),
    normal_gamma = list(shape_given = 0, tau_given = 0),
    three_parameter_beta = list(a = 0.5, b = 0.5, tau_given = 0),
    gdp = list(alpha = 1, eta = 1, tau_given = 0),
    dirichlet_laplace = list(a = 0.5),
    horseshoe_plus = list(tau_given = 0),
    spike_and_slab = list(nu = 10, inclusion_given = 0, tau_given = 0),
    regularized_horseshoe = list(
      tau_scale = 1 / 9 / sqrt(information), slab_scale = 2, slab_df = 4, tau_given = 0
    ),
    r2d2 = list(a_pi = 1 / max((1.0 * n * p)^0.25 * log(n), 2), b = 0.5, tau_given = 0)
  )
  anhib_check_names("prior", prior, names(all))
  if (length(constants) > sum(nzchar(names(constants)))) stop("constants must be a named list.")
  anhib_check_names("constant", names(constants), names(all[[prior]]))
  modifyList(all[[prior]], as.list(constants))
}

#' Normal means: x[i] ~ N(theta[i], sigma^2), with most theta[i] near `center`.
#' `sigma` is a number, a standard error for each value, or "jeffreys". By default it comes from the
#' median absolute value. `center` may be "estimate". Each of `groups` has its own hyperparameters.
fit_means <- function(x, sigma = NULL, prior = "anhib", center = 0, groups = NULL,
                      constants = list(), ...) {
  n <- length(anhib_numbers("x", x))
  origin <- if (identical(center, "estimate")) median(x) else anhib_numbers("center", center, 1)
  jeffreys <- identical(sigma, "jeffreys")
  if (is.null(sigma) || jeffreys) {
    sigma <- mad(x, origin)
    if (sigma == 0 || n < 3) stop("x does not show its noise level. Pass it as sigma.")
    if (!jeffreys) message(sprintf("sigma = %.3g, if most means are near the centre.", sigma))
  }
  if (any(anhib_numbers("sigma", sigma, c(1, n)) <= 0)) stop("sigma must be positive.")
  if (!is.null(groups) && (length(groups) != n || anyNA(groups))) {
    stop("groups must have a label for each value of x.")
  }
  group <- as.integer(factor(groups))
  unequal <- length(sigma) > 1
  data <- list(
    n = n, x = as.array(as.numeric(x)), noise_scale = median(sigma), learn_sigma = jeffreys,
    origin = origin, learn_center = identical(center, "estimate"),
    unequal = unequal, relative_se = if (unequal) as.numeric(sigma) / median(sigma) else numeric(),
    tabulated = 0, count = numeric(),
    groups = max(group, 1), group = if (any(group > 1)) group else integer(), draw_theta = 1
  )
  fit <- anhib_sample(prior, "means", c(data, prior_constants(prior, n, n, 1, constants)), ...)
  list(draws = anhib_draws(fit, c("theta", "sigma", "center", "log_lik")), fit = fit)
}

#' A signal in white noise, by one Haar transform with hyperparameters for each level.
#' A signal of any length is continued by reflection. The draws of the signal are `f`.
fit_wavelet <- function(y, sigma = NULL, prior = "anhib",
                        levels = max(1, floor(log2(length(y))) - 3), ...) {
  n <- length(anhib_numbers("y", y))
  if (n < 4 || !levels %in% seq_len(log2(n))) stop("y needs at least 4 and 2^levels points.")
  smooth <- c(y, rev(y))[seq_len(2^levels * ceiling(n / 2^levels))]
  details <- list()
  for (level in seq_len(levels)) {
    pairs <- matrix(smooth, 2) / sqrt(2)
    details[[level]] <- pairs[1, ] - pairs[2, ]
    smooth <- colSums(pairs)
  }
  if (is.null(sigma)) sigma <- mad(details[[1]], 0)
  if (length(sigma) != 1) stop("sigma must be one number.")
  level_of <- rep(seq_len(levels), lengths(details))
  found <- fit_means(unlist(details), sigma, prior, groups = level_of, ...)
  theta <- anhib_matrix(found$fit, "theta")
  # The scaling coefficients have a flat prior.
  f <- outer(c(anhib_matrix(found$fit, "sigma")), smooth, function(s, m) rnorm(length(m), m, s))
  for (level in rev(seq_len(levels))) {
    detail <- theta[, level_of == level, drop = FALSE]
    f <- matrix(rbind(f + detail, f - detail), nrow(f)) / sqrt(2)
  }
  draws <- anhib_draws(found$fit, "sigma", list(f = f[, seq_len(n)]))
  list(draws = draws, fit = found$fit)
}

#' Regression, with an intercept in every family but "cox". `X` is a numeric matrix or data frame;
#' code factors with model.matrix(). `sigma` is a number, "jeffreys", or by default has a flat prior
#' on its square. `weights` say how many times each row counts, and columns with one label in
#' `groups` share a scale. Under "cox", `y` is the time and `event` is 0 where that is censored.
fit_regression <- function(X, y, prior = "anhib", sigma = NULL, family = "gaussian",
                           standardize = TRUE, offset = 0, weights = 1, trials = 1, groups = NULL,
                           constants = list(), event = NULL, ...) {
  anhib_check_names("family", family, names(anhib_families))
  X <- anhib_numbers("X", as.matrix(X)) + 0
  n <- nrow(X)
  per_row <- function(name, values) rep_len(as.numeric(anhib_numbers(name, values, c(1, n))), n)
  rows <- list(
    y = as.numeric(anhib_numbers("y", y, n)), offsets = per_row("offset", offset),
    weights = per_row("weights", weights), trials = per_row("trials", trials)
  )
  if (any(rows$weights <= 0)) stop("weights must be positive.")
  if (family != "binomial" && any(trials != 1)) stop("trials need family = 'binomial'.")
  if (family != "cox" && !is.null(event)) stop("event needs family = 'cox'.")
  if (length(constant <- which(apply(X, 2, function(column) all(column == column[1]))))) {
    stop("X has constant columns: ", toString(constant), ". They explain nothing, so drop them.")
  }
  scale_of <- as.integer(factor(if (is.null(groups)) seq_len(ncol(X)) else groups))
  if (length(scale_of) != ncol(X) || anyNA(scale_of)) stop("groups must label each column of X.")

  column_means <- function(values) colSums(rows$weights * values) / sum(rows$weights)
  centers <- column_means(X)
  X <- sweep(X, 2, centers)
  spreads <- sqrt(column_means(X^2))
  scales <- if (standardize) spreads else rep(1, ncol(X))
  # The data block of `glm`. Each family replaces the fields that it uses.
  data <- list(
    family = anhib_families[[family]], n = n, p = ncol(X), q = 1, X = sweep(X, 2, scales, "/"),
    U = matrix(1, n), unshrunk_scale = as.array(100), pointwise = 1, scales = max(scale_of),
    scale_of = as.array(scale_of), offsets = rows$offsets, weights = rows$weights, y = rows$y,
    trials = integer(), event = integer(), observations = sum(rows$weights), scale_cap = 0,
    learn_sigma = 0, noise_scale = 0, noise_df = 0, sigma_guess = 0
  )
  if (family %in% c("gaussian", "student_t")) {
    model <- anhib_continuous(data, family, sigma)
  } else {
    if (!is.null(sigma)) stop("sigma has no meaning for counts and survival times.")
    model <- if (family == "cox") anhib_survival(data, event) else anhib_counts(data, family, rows$trials)
    # The more events there are, the steeper the slopes that they can measure.
    model$data$scale_cap <- min(max(sqrt(model$events), 1), 15) / min(spreads / scales)
  }
  information <- model$information * median(spreads / scales)^2
  constants <- prior_constants(prior, data$scales, data$observations, information, constants)
  plain <- family == "gaussian" && data$scales == data$p && all(rows$weights == 1)
  fit <- anhib_sample(prior, if (plain) "regression" else "glm", c(model$data, constants), ...)
  found <- list(beta = sweep(anhib_matrix(fit, "beta"), 2, scales, "/"))
  if (model$data$q > 0) {
    intercept <- model$origin + c(anhib_matrix(fit, "unshrunk") - found$beta %*% centers)
    found <- c(list(intercept = intercept), found)
  }
  for (name in model$scalars) found[[name]] <- c(anhib_matrix(fit, name))
  kept <- c("kappa", if (model$data$pointwise) "log_lik")
  list(draws = anhib_draws(fit, kept, found), fit = fit)
}

# Each family's number in the data block of `glm`.
anhib_families <- c(
  gaussian = 1, student_t = 2, bernoulli = 3, binomial = 3, poisson = 4, negative_binomial = 5, cox = 6
)

# Each of the next three gives a family's data, and the information of all rows about one slope.
anhib_continuous <- function(data, family, sigma) {
  y <- data$y - data$offsets
  if (all(y == y[1])) stop("y is constant, so there is nothing to explain.", call. = FALSE)
  known <- !is.null(sigma) && !identical(sigma, "jeffreys")
  if (known && anhib_numbers("sigma", sigma, 1) <= 0) stop("sigma must be positive.", call. = FALSE)
  # A flat prior needs some rows to be proper.
  noise_df <- if (!is.null(sigma)) 0 else if (data$observations >= 8) -2 else 1
  data <- modifyList(data, list(
    y = y - median(y), offsets = 0 * y, learn_sigma = !known, noise_df = noise_df,
    noise_scale = if (known) sigma else sd(y) * if (noise_df > 0) 0.1 else 1e-6
  ))
  if (family == "student_t") {
    residuals <- if (data$n > 2 * data$p + 2) lm.fit(cbind(1, data$X), y)$residuals else data$y
    data$sigma_guess <- max(mad(residuals), 1e-6 * sd(y))
    data$unshrunk_scale <- as.array(1000 * sd(y))
  }
  list(
    data = data, information = data$observations, origin = median(y),
    scalars = c("sigma", if (family == "student_t") "df")
  )
}

anhib_counts <- function(data, family, trials) {
  y <- data$y
  weights <- data$weights
  logit <- family %in% c("bernoulli", "binomial")
  if (any(trials != round(trials))) stop("trials must hold whole numbers.", call. = FALSE)
  if (any(y < 0 | y != round(y) | (logit & y > trials))) {
    stop("y must hold counts: 0 or 1 for 'bernoulli', and at most trials for 'binomial'.", call. = FALSE)
  }
  events <- if (logit) min(sum(weights * y), sum(weights * (trials - y))) else sum(weights[y > 0])
  if (events == 0) stop("y has only one kind of outcome, so there is nothing to explain.", call. = FALSE)
  if (logit) data$trials <- as.integer(trials)
  information <- switch(family,
    poisson = sum(weights * y),
    negative_binomial = sum(weights * y / (1 + y / 2)),
    events * (1 - events / sum(weights * trials))
  )
  list(
    data = data, events = events, information = information, origin = 0,
    scalars = if (family == "negative_binomial") "phi"
  )
}

anhib_survival <- function(data, event) {
  if (is.null(event)) {
    stop("family = 'cox' needs event: 1 where the event was seen, 0 where y is censored.", call. = FALSE)
  }
  if (length(bad <- which(!anhib_numbers("event", event, data$n) %in% 0:1))) {
    stop("event must be 0 (censored) or 1, but is ", event[bad[1]], " at ", bad[1],
         ". Pass a comparison, such as status == 2.", call. = FALSE)
  }
  if (length(bad <- which(data$y < 0))) {
    stop("y has a negative time at ", bad[1], ". Measure times from the start of follow-up.", call. = FALSE)
  }
  events <- sum(data$weights * event)
  if (events == 0) stop("event is 0 in every row, so there is nothing to explain.", call. = FALSE)
  # The baseline hazard takes the place of an intercept.
  data <- modifyList(data, list(
    event = as.integer(event), q = 0, U = numeric(), unshrunk_scale = numeric(), pointwise = 0
  ))
  list(data = data, events = events, information = events)
}

#' A shrinkage prior for the coefficients of a brms model, as list(prior, stanvars) for brm().
#' `formula`, `data`, `family` and `...` are the model's. `unshrunk` names coefficients to leave out,
#' and `dpar` the parameters whose coefficients share the prior; "" is the main one.
#' Each coefficient has the sd `scale` * lambda, for a standardised column. `scale` is by default the
#' model's sigma, or 1 under a log or logit link. `slab_scale` bounds lambda, and `information` is
#' about 1 / se^2 of a coefficient.
shrinkage_brms <- function(formula, data, family = gaussian(), prior = "anhib", unshrunk = NULL,
                           dpar = "", standardize = TRUE, scale = NULL, slab_scale = NULL,
                           information = NULL, constants = list(), ...) {
  slots <- as.data.frame(brms::default_prior(formula, data, family = family, ...))
  designs <- brms::standata(formula, data, family = family, ...)
  # Under these links a coefficient has no unit. Under the others it has one of the outcome's.
  link <- brms::bf(formula, family = if (!is.list(formula) || is.null(formula$family)) family)$family$link
  unitless <- c("log", "logm1", "logit", "probit", "probit_approx", "cloglog", "cauchit", "softit")
  has_unit <- "" %in% dpar && !isTRUE(link %in% unitless)
  has_sigma <- identical(link, "identity") && identical(dpar, "") && any(slots$class == "sigma")
  slots <- slots[slots$class == "b" & slots$resp == "" & slots$nlpar == "", ]
  if (!nrow(slots)) stop("formula needs one outcome, and a linear predictor with coefficients.")
  anhib_check_names("dpar", dpar, unique(slots$dpar))
  if (has_unit && !has_sigma && is.null(scale)) {
    stop("The coefficients have a unit, and no one sigma gives it. Pass the size of the noise as scale.")
  }
  anhib_check_names("unshrunk coefficient", unshrunk, setdiff(slots$coef, ""))
  # Terms such as mo() and s() have no column in the design, and keep brms's priors.
  columns <- do.call(rbind, lapply(dpar, function(name) {
    X <- designs[[if (nzchar(name)) paste0("X_", name) else "X"]]
    found <- data.frame(dpar = rep(name, ncol(X)), coef = as.character(colnames(X)))
    found$spread <- sqrt(colMeans(sweep(X, 2, colMeans(X))^2))
    found[!found$coef %in% c("Intercept", unshrunk), ]
  }))
  p <- nrow(columns)
  if (p == 0) stop("formula has no coefficient to shrink.")
  if (length(constant <- columns$coef[columns$spread == 0])) {
    stop("These columns are constant: ", toString(constant), ". Drop them, or name them in unshrunk.")
  }

  positive <- function(name, value, default) {
    if (is.null(value)) return(default)
    if (anhib_numbers(name, value, 1) <= 0) stop(name, " must be positive.", call. = FALSE)
    value
  }
  n <- designs$N
  units <- if (standardize) columns$spread else rep(1, p)
  spreads <- columns$spread / units
  # Without a unit, the defaults are those of a logistic regression with even classes.
  information <- positive("information", information, if (has_unit) n else n / 4)
  cap <- positive("slab_scale", slab_scale, if (has_unit) Inf else min(sqrt(n / 2), 15)) / min(spreads)
  values <- c(prior_constants(prior, p, n, information * median(spreads)^2, constants), list(
    p = p, per_unit = as.array(positive("scale", scale, 1) / units),
    information = as.array(0.3 * information * spreads^2), per_cap = 1 / cap,
    variance_penalty = 2 * p / (p + n) / cap^2
  ))
  coefficients <- sprintf("anhib_per_unit[%d] * anhib_mapped[%d]", 1:p, 1:p)
  if (has_sigma && is.null(scale)) coefficients <- paste("sigma *", coefficients)
  list(
    prior = brms::set_prior(
      sprintf("constant(%s)", coefficients), class = "b", coef = columns$coef, dpar = columns$dpar
    ),
    stanvars = anhib_stanvars(prior, values)
  )
}

# What takes the place of a setup in the prior's file. It is the prior of `glm`, without a likelihood.
anhib_brms_setup <- c(
  functions = "#include functions/coefficients.stanfunctions",
  data = "
    int p;
    vector[p] per_unit;
    vector[p] information;
    real per_cap;
    real variance_penalty;",
  transformed_data = "
    int groups = 1;
    int gates = p * has_atom(constants);
    array[4] real plan = scale_plan(max(information), p, 1 / per_cap, resolution);
    real log_visible = log_threshold(plan) + 4;",
  parameters = "
    vector[p] w;
    vector[gates] gate;
    vector[p] standard;",
  model = "",
  generated_quantities = ""
)

# The blocks of a prior's file as stanvars. Its variables get the prefix anhib_, since brms has its
# own b and N.
anhib_stanvars <- function(prior, values) {
  code <- anhib_program(anhib_prior_file(prior), anhib_brms_setup)
  block <- function(name) sub(sprintf("(?ms).*^%s \\{\n(.*?)^\\}.*", name), "\\1", code, perl = TRUE)
  prefixed <- function(text) {
    keywords <- "array|vector|real|int|lower|upper|offset|for|in|if|else|target"
    variable <- sprintf("\\b(?!(?:%s)\\b)([A-Za-z]\\w*)\\b(?!\\()", keywords)
    gsub(variable, "anhib_\\1", gsub("//[^\n]*", "", text), perl = TRUE)
  }
  derived <- paste(block("transformed parameters"), "
    vector[p + 1] mapped = coefficients_and_log_prior(w, gate, standard, of_group(hyper, 1),
                                                      constants, plan, information, variance_penalty);")
  model <- paste0("target += mapped[p + 1];\nif (!is_inf(mapped[p + 1])) {\n", block("model"), "}")
  # The first entry declares all the data, in their order.
  declarations <- c(prefixed(block("data")), rep("", length(values) - 1))
  stanvars <- c(
    unname(Map(brms::stanvar, values, paste0("anhib_", names(values)), declarations)),
    list(
      brms::stanvar(scode = block("functions"), block = "functions"),
      brms::stanvar(scode = prefixed(block("transformed data")), block = "tdata"),
      brms::stanvar(scode = prefixed(block("parameters")), block = "parameters"),
      brms::stanvar(scode = prefixed(derived), block = "tparameters"),
      brms::stanvar(scode = prefixed(model), block = "model")
    )
  )
  Reduce(`+`, stanvars)
}

anhib_prior_file <- function(prior) paste0(if (prior == "cauchy") "student_t" else prior, ".stan")

# A Stan file with its includes in place, indented. `setup` has the text of each setup/ fragment.
anhib_program <- function(file, setup) {
  fragment <- sub("^setup/(.*)[.]stan$", "\\1", file)
  lines <- if (fragment %in% names(setup)) {
    unlist(strsplit(setup[[fragment]], "\n"))
  } else {
    readLines(file.path(anhib_stan_folder, file))
  }
  for (at in grep("^ *#include ", lines)) {
    included <- anhib_program(sub("^ *#include ", "", lines[at]), setup)
    lines[at] <- gsub("(?m)^", " ", included, perl = TRUE)
  }
  paste(lines, collapse = "\n")
}

#' The compiled program of a prior in a setup. It is built once, in the user's cache.
shrinkage_model <- function(prior = "anhib", setup = "means") {
  file <- file.path(anhib_stan_folder, anhib_prior_file(prior))
  paths <- c(if (setup != "means") file.path(anhib_stan_folder, setup), anhib_stan_folder)
  # cmdstanr does not notice a change in an included file, so the name follows them all.
  sources <- list.files(anhib_stan_folder, "[.]stan(functions)?$", recursive = TRUE, full.names = TRUE)
  listing <- tempfile()
  on.exit(unlink(listing))
  writeLines(c(tools::md5sum(sources), cmdstanr::cmdstan_path(), R.version$platform), listing)
  cache <- tools::R_user_dir("anhib-stan", "cache")
  dir.create(cache, showWarnings = FALSE, recursive = TRUE)
  cmdstanr::cmdstan_model(
    file,
    exe_file = file.path(cache, paste(prior, setup, tools::md5sum(listing), sep = "-")),
    include_paths = paths,
    cpp_options = list(CXXFLAGS_OPTIM = "-DSTAN_NO_RANGE_CHECKS", PRECOMPILED_HEADERS = "false")
  )
}

anhib_sample <- function(prior, setup, data, ...) {
  defaults <- list(
    iter_warmup = 250, init = 0.5, adapt_delta = 0.95, refresh = 0, sig_figs = 15,
    parallel_chains = min(4, parallel::detectCores(), na.rm = TRUE)
  )
  data <- lapply(data, function(value) if (is.logical(value)) as.integer(value) else value)
  do.call(shrinkage_model(prior, setup)$sample, c(list(data), modifyList(defaults, list(...))))
}

anhib_matrix <- function(fit, name) {
  draws <- fit$draws(name, format = "matrix")
  matrix(draws, nrow(draws))
}

# The hyperparameters and Stan's `variables`, after `matrices`, which have a row for each draw.
anhib_draws <- function(fit, variables, matrices = list()) {
  hyper <- c("tau", "a", "b", "M", "N", "shape", "inclusion", "slab")
  ours <- lapply(matrices, posterior::rvar, nchains = fit$num_chains())
  stans <- fit$draws(c(variables, intersect(hyper, fit$metadata()$stan_variables)))
  posterior::as_draws_array(do.call(posterior::draws_rvars, c(ours, posterior::as_draws_rvars(stans))))
}

anhib_numbers <- function(argument, values, lengths = length(values)) {
  if (!(is.numeric(values) || is.logical(values)) || !length(values)) {
    stop(argument, " must hold numbers.", call. = FALSE)
  }
  if (!length(values) %in% lengths) {
    stop(argument, " has ", length(values), " values, not ", paste(lengths, collapse = " or "), ".",
         call. = FALSE)
  }
  if (length(bad <- which(!is.finite(values)))) {
    stop(argument, " has ", length(bad), " missing or infinite values, the first at ", bad[1], ".",
         call. = FALSE)
  }
  values
}

anhib_check_names <- function(argument, given, valid) {
  if (length(unknown <- setdiff(given, valid))) {
    stop("Unknown ", argument, " '", unknown[1], "'. Valid names: ", toString(valid), ".", call. = FALSE)
  }
}

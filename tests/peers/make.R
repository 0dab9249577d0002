# Draws the synthetic inputs in this folder, and stores what R's packages make of them.
# Run it from this folder, with `Rscript make.R`. The tests read only the files that it writes.
# It needs grf, maq, pROC, convey, survey and jsonlite. Each output names the versions that made it:
# those of maq and convey come from excerpts of their source, not from installed releases.

suppressPackageStartupMessages(library(survey))

DRAWS <- 10000 # A bootstrap standard error is then uncertain by 1 / sqrt(2 * DRAWS), or 0.7%.
DECILES <- 1:9 / 10

# R works on what it reads back, so that both languages start from the same digits.
store_input <- function(table, name) {
  path <- paste0(name, ".csv")
  write.csv(table, path, row.names = FALSE, quote = FALSE)
  read.csv(path)
}

# An excerpt of a package says what it holds in its DESCRIPTION, and has no version to give.
version_of <- function(package) {
  description <- packageDescription(package)
  if (is.null(description$Excerpt)) description$Version else description$Excerpt
}

store_output <- function(results, packages) {
  versions <- c(list(R = format(getRversion())), sapply(packages, version_of, simplify = FALSE))
  path <- paste0(tolower(packages[1]), ".json")
  jsonlite::write_json(c(list(versions = versions), results), path,
                       digits = I(17), auto_unbox = TRUE, pretty = TRUE)
}

estimate <- function(value, se) list(value = as.numeric(value), se = as.numeric(se))
each <- function(names, f) sapply(names, f, simplify = FALSE)


# grf: rank-weighted average treatment effects ---------------------------------------------------

set.seed(1)
trial <- store_input(name = "trial", local({
  n <- 500
  pair <- rep(seq_len(n / 2), each = 2)
  x <- runif(n / 2)[pair] # Clusters move a RATE's error only if their rows are ranked alike.
  base <- rnorm(n)
  chance <- round(runif(n / 2, 0.35, 0.65), 2)[pair]
  treated <- rbinom(n / 2, 1, chance[!duplicated(pair)])[pair]
  data.frame(
    y = round(1 + base + treated * (2 * x - 0.5) + rnorm(n / 2)[pair] + rnorm(n, sd = 0.5), 2),
    treated, chance, pair,
    weight = round(runif(n, 0.5, 2), 1),
    mu0 = round(1 + 0.8 * base, 2),
    mu1 = round(0.8 + 0.8 * base + 1.5 * x, 2),
    untied = rank(x + rnorm(n, sd = 0.2)),
    tied = findInterval(x + rnorm(n, sd = 0.3), c(0.1, 0.35, 0.5, 0.8))
  )
}))

rate <- function(mu0 = trial$mu0, mu1 = trial$mu1, chance = trial$chance,
                 weight = rep(1, nrow(trial)), cluster = NULL) {
  effect <- mu1 - mu0 + ifelse(trial$treated == 1, (trial$y - mu1) / chance, (mu0 - trial$y) / (1 - chance))
  each(c("untied", "tied"), function(score) {
    # With unequal weights grf depends on the order of tied rows, and qini counts them as equally heavy.
    # So each row gets its tie's mean weight, and keeps its product of weight and effect.
    even <- ave(weight, trial[[score]])
    fits <- each(c("AUTOC", "QINI"), function(target) {
      grf::rank_average_treatment_effect.fit(effect * weight / even, trial[[score]], target = target,
                                             R = DRAWS, sample.weights = even, clusters = cluster)
    })
    list(
      autoc = estimate(fits$AUTOC$estimate, fits$AUTOC$std.err),
      rate_qini = estimate(fits$QINI$estimate, fits$QINI$std.err),
      toc = fits$AUTOC$TOC$estimate
    )
  })
}

arm_mean <- function(arm) mean(trial$y[trial$treated == arm])
store_output(packages = "grf", list(
  ipw = rate(mu0 = 0, mu1 = 0),
  aipw = rate(),
  weighted = rate(weight = trial$weight),
  clustered = rate(cluster = trial$pair),
  unadjusted = rate(mu0 = arm_mean(0), mu1 = arm_mean(1), chance = mean(trial$treated))
))


# maq: gains of several offers under a budget ----------------------------------------------------

OFFERS <- c("mail", "call", "visit")
CHANCES <- c(none = 0.3, mail = 0.25, call = 0.25, visit = 0.2)
BUDGETS <- c(0.2, 0.5, 1, 1.5, 5) # These are per person, and the last is more than can be spent.

set.seed(2)
offers <- store_input(name = "offers", local({
  n <- 500
  pair <- rep(seq_len(n / 2), each = 2)
  arm <- sample(4, n / 2, replace = TRUE, prob = CHANCES)[pair]
  base <- round(rnorm(n, 1), 1)
  uplift <- sapply(c(mail = 0.3, call = 0.6, visit = 0.8), function(mean) rnorm(n, mean, 0.6))
  data.frame(
    y = round(base + cbind(0, uplift)[cbind(1:n, arm)] + rnorm(n / 2)[pair] + rnorm(n, sd = 0.5), 2),
    arm = names(CHANCES)[arm], pair, base,
    weight = round(runif(n, 0.5, 2), 1),
    call_cost = round(runif(n, 1.2, 3), 2),
    round(uplift + rnorm(3 * n, sd = 0.3), 5)
  )
}))

gains <- function(mu = offers$base + cbind(0, as.matrix(offers[OFFERS])), weight = NULL, cluster = NULL) {
  reward <- as.matrix(offers[OFFERS])
  cost <- cbind(1, offers$call_cost, 3.5)
  effects <- maq::get_aipw_scores(offers$y, factor(offers$arm, names(CHANCES)), mu, unname(CHANCES))
  fit <- function(k) {
    maq::maq(reward[, k], cost[, k], effects[, k], R = DRAWS, sample.weights = weight, clusters = cluster)
  }
  at_budgets <- function(f, ...) {
    found <- sapply(BUDGETS, function(spend) f(..., spend = spend))
    estimate(found["estimate", ], found["std.err", ])
  }
  mix <- fit(seq_along(OFFERS))
  singles <- each(OFFERS, function(offer) fit(match(offer, OFFERS)))
  list(
    gain = at_budgets(maq::average_gain, mix),
    most_spend = max(mix[["_path"]]$spend),
    single = lapply(singles, function(single) at_budgets(maq::average_gain, single)),
    difference = lapply(singles, function(single) at_budgets(maq::difference_gain, mix, single))
  )
}

store_output(packages = "maq", list(
  budgets = BUDGETS,
  ipw = gains(mu = matrix(0, nrow(offers), length(CHANCES))),
  aipw = gains(),
  weighted = gains(weight = offers$weight),
  clustered = gains(cluster = offers$pair)
))


# pROC: areas, DeLong's variance and the paired test ---------------------------------------------

set.seed(3)
loans <- store_input(name = "loans", local({
  n <- 300
  risk <- rnorm(n)
  data.frame(
    bad = rbinom(n, 1, plogis(1.3 * risk - 1.2)),
    untied = rank(risk + rnorm(n, sd = 0.5)),
    tied = findInterval(risk + rnorm(n, sd = 0.8), c(-1, -0.3, 0.4, 1.2)),
    backwards = round(rnorm(n) - 0.3 * risk, 1)
  )
}))

# Unless it is given a direction, pROC turns a backwards score around.
rocs <- lapply(loans[-1], function(score) pROC::roc(loans$bad, score, levels = 0:1, direction = "<"))
pairs <- combn(names(rocs), 2, simplify = FALSE)
tests <- lapply(pairs, function(pair) {
  pROC::roc.test(rocs[[pair[1]]], rocs[[pair[2]]], method = "delong", paired = TRUE)
})

store_output(packages = "pROC", list(
  models = lapply(rocs, function(roc) list(
    auc = as.numeric(pROC::auc(roc)),
    variance = pROC::var(roc, method = "delong"),
    interval = as.numeric(pROC::ci.auc(roc, method = "delong"))[c(1, 3)]
  )),
  paired = list(
    pairs = pairs,
    z = sapply(tests, function(test) unname(test$statistic)),
    holm_p_value = p.adjust(sapply(tests, function(test) test$p.value), "holm")
  )
))


# convey: inequality under a sampling design -----------------------------------------------------

# A household's members share an income and a weight, which makes ties. Some villages have no renters,
# so that a group's variance must count sampling units that it is absent from.
set.seed(4)
people <- store_input(name = "people", local({
  n <- 180
  region <- rep(1:3, c(40, 60, 80))
  village <- c(rep(1:8, 5), rep(1:12, 5), rep(1:16, 5))
  wealth <- matrix(rnorm(3 * 16, sd = 0.3), 3)[cbind(region, village)]
  renting <- village > 2 & runif(n) < 0.5
  households <- data.frame(
    income = round(rlnorm(n, 3 + 0.2 * region + wealth - 0.3 * renting, 0.6), 3),
    weight = round(region * runif(n, 20, 60), 1),
    region, village = 100 * region + village,
    tenure = ifelse(renting, "rent", "own")
  )
  households[sample(rep(1:n, sample(3, n, replace = TRUE))), ]
}))

# convey's Gini is the standard one plus sum(w * (w - 1) * x) / (N * Y), which depends on the weights' scale.
# Taking that term from the value, and its derivative from the linearized variable, leaves the standard one.
standard_gini <- function(design) {
  gini <- convey::svygini(~income, design, linearized = TRUE)
  x <- design$variables$income
  w <- weights(design)
  extra <- convey::contrastinf(quote((S - Y) / (N * Y)), list(
    S = list(value = sum(w^2 * x), lin = 2 * w * x),
    Y = list(value = sum(w * x), lin = x),
    N = list(value = sum(w), lin = rep(1, length(x)))
  ))
  estimate(coef(gini) - extra$value, SE(svytotal(attr(gini, "linearized") - extra$lin, design)))
}

measures <- function(design) {
  of <- function(f, ...) {
    statistic <- f(~income, design, ...)
    estimate(coef(statistic), SE(statistic))
  }
  list(
    gini = standard_gini(design),
    entropy = each(c("-1", "0", "0.5", "1", "2"), function(a) of(convey::svygei, epsilon = as.numeric(a))),
    atkinson = each(c("0.5", "1", "2"), function(e) of(convey::svyatk, epsilon = as.numeric(e))),
    lorenz = of(convey::svylorenz, quantiles = DECILES, plot = FALSE)
  )
}

design <- function(ids = ~1, weights = ~weight, ...) {
  convey::convey_prep(svydesign(ids = ids, weights = weights, data = people, ...))
}
full <- design(ids = ~village, strata = ~region)

store_output(packages = c("convey", "survey"), list(
  plain = measures(design(weights = rep(1, nrow(people)))),
  weighted = measures(design()),
  stratified = measures(design(strata = ~region)),
  clustered = measures(design(ids = ~village)),
  full = measures(full),
  groups = each(c("own", "rent"), function(group) measures(subset(full, tenure == group)))
))

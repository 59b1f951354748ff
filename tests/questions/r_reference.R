# What R says of an analyst's questions: glm, polr, multinom, survey, glmnet, pROC and rms.

library(splines)

fitted_by <- function(d, formula, kind) {
  formula <- as.formula(formula)
  if (kind == "survey") {
    design <- survey::svydesign(~site, weights = ~weight, data = d)
    call <- list(formula, design, family = quasibinomial, epsilon = 1e-14)
    return(do.call(survey::svyglm, c(call, list(start = unname(coef(do.call(survey::svyglm, call)))))))
  }
  first <- glm(formula, binomial, d, epsilon = 1e-14)
  do.call(glm, list(formula, binomial, d, epsilon = 1e-14, start = coef(first))) # for exact weights
}

# The mean prediction in some rows with some values set, as a function of the parameters.
mean_of <- function(d, formula, kind) {
  if (kind == "ordinal") {
    m <- ordinal::clm(as.formula(formula), data = d, control = ordinal::clm.control(gradTol = 1e-10))
    p <- function(theta, rows) {
      m$coefficients[] <- theta
      m$alpha[] <- theta[seq_along(m$alpha)]
      m$beta[] <- theta[-seq_along(m$alpha)]
      predict(m, rows[names(rows) != all.vars(m$formula)[1]])$fit
    }
  } else {
    m <- fitted_by(d, formula, kind)
    p <- function(theta, rows) {
      m$coefficients[] <- theta
      cbind(predict.glm(m, rows, type = "response"))
    }
  }
  list(model = m, at = function(theta, rows, values) {
    rows[names(values)] <- values
    weights <- if (kind == "survey") rows$weight else rep(1, nrow(rows))
    colSums(weights * p(theta, rows)) / sum(weights)
  })
}

delta_method <- function(f, m) {
  slopes <- sapply(seq_along(coef(m)), function(j) {
    h <- 1e-4 * sqrt(vcov(m)[j, j]) * (seq_along(coef(m)) == j)
    (f(coef(m) + h) - f(coef(m) - h)) / (2 * sum(h))
  })
  slopes <- rbind(slopes)
  list(estimates = f(coef(m)), errors = sqrt(rowSums((slopes %*% vcov(m)) * slopes)))
}

# link(mean at `after`) - link(mean at `before`), class by class and then group by group.
compared <- function(frame, formula, kind, link, after, before = NULL, by = NULL) {
  d <- transform(as.data.frame(frame, stringsAsFactors = TRUE), grade = ordered(grade))
  found <- mean_of(d, formula, kind)
  link <- switch(link, difference = identity, ratio = log, qlogis)
  groups <- if (is.null(by)) list(d) else split(d, d[by])
  delta_method(function(theta) c(t(rbind(sapply(groups, function(rows) {
    link(found$at(theta, rows, after)) - if (is.null(before)) 0 else link(found$at(theta, rows, before))
  })))), found$model)
}

joint <- function(frame, formula, terms, kind) {
  m <- fitted_by(as.data.frame(frame), formula, kind)
  if (kind == "survey") {
    found <- survey::regTermTest(m, reformulate(terms), df = survey::degf(m$survey.design))
    return(c(found$Ftest * found$df, found$df, found$p))
  }
  less <- update(m, paste(". ~ . -", paste(terms, collapse = " - ")), start = NULL)
  unlist(anova(less, m, test = "LRT")[2, c("Deviance", "Df", "Pr(>Chi)")])
}

as_typed <- function(frame, formula, new) {
  m <- fitted_by(as.data.frame(frame), formula, "model")
  list(
    estimates = c(coef(m)[-1], coef(m)[1]),
    dispersion = sum(residuals(m, "pearson")^2) / df.residual(m),
    predictions = suppressWarnings(predict(m, as.data.frame(new), type = "response"))
  )
}

crossed <- function(X, y, weights, folds, strengths, factors, family, alpha) {
  glmnet::glmnet.control(fdev = 0)
  lambda <- strengths / sum(weights) * mean(factors) # glmnet scales the factors to a mean of 1
  m <- glmnet::cv.glmnet(X, y, weights, lambda = lambda, foldid = folds + 1, family = family,
    alpha = alpha, penalty.factor = factors, thresh = 1e-20, maxit = 1e7)
  chosen <- strengths[match(c(m$lambda.min, m$lambda.1se), m$lambda)]
  list(losses = m$cvm / 2, errors = m$cvsd / 2, chosen = chosen)
}

delong <- function(y, scores, level) {
  curve <- pROC::roc(y, scores, levels = 0:1, direction = "<")
  c(pROC::ci.auc(curve, level), sqrt(pROC::var(curve)))
}

validated <- function(X, y, resamples) {
  set.seed(1)
  found <- rms::validate(rms::lrm(y ~ X, x = TRUE, y = TRUE, eps = 1e-9), B = resamples)
  found["Dxy", ] <- (found["Dxy", ] + 1) / 2
  found[c("Dxy", "B", "Slope"), c("index.orig", "index.corrected")]
}

concordance_in_sets <- function(y, scores, sets) {
  strata <- survival::strata
  survival::concordance(y ~ scores + strata(sets))$concordance
}

# Writes ggm.json. From the project's root: Rscript tests/reference/ggm.R
library(ggm)

numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ", "), "]")

# ggm gives no standard errors for these models, so they come from the curvature of the
# log-likelihood at its estimate, by R's finite differences.
case <- function(data, edges) {
  n <- nrow(data)
  S <- cov(data) * (n - 1) / n
  graph <- 0 * S
  graph[rbind(edges, edges[, 2:1])] <- 1
  fit <- fitConGraph(graph, S, n, tol = 1e-13)
  K <- solve(fit$Shat)
  free <- rbind(edges, cbind(1:ncol(S), 1:ncol(S)))
  unit <- sqrt(diag(K)[free[, 1]] * diag(K)[free[, 2]])
  loss <- function(change) {
    K[free] <- K[free[, 2:1]] <- K[free] + change * unit
    n / 2 * (sum(K * S) - c(determinant(K)$modulus))
  }
  curvature <- optimHess(0 * unit, loss, control = list(ndeps = rep(1e-4, length(unit))))
  errors <- (sqrt(diag(solve(curvature))) * unit)[1:nrow(edges)]
  sprintf(
    '{"edges": %s, "deviance": %.15g, "df": %d, "precision": %s, "partial": %s, "errors": %s}',
    numbers(t(edges - 1)), fit$dev, fit$df, numbers(K[edges]), numbers(parcor(fit$Shat)[edges]),
    numbers(errors)
  )
}

pairs <- function(...) matrix(c(...), ncol = 2, byrow = TRUE)
all_pairs <- t(combn(11, 2))
cases <- c(
  marks = case(read.csv("book/data/marks.csv"), pairs(1, 2, 1, 3, 2, 3, 3, 4, 3, 5, 4, 5)),
  frets = case(read.csv("graphcov/data/frets.csv"), pairs(1, 2, 1, 3, 2, 4, 3, 4)),
  sachs = case(log(read.csv("graphcov/data/sachs.csv")), all_pairs[rowSums(all_pairs) %% 5 > 0, ]),
  bfi = case(na.omit(read.csv("book/data/bfi.csv"))[1:11], all_pairs[rowSums(all_pairs) %% 3 == 0, ])
)
lines <- paste0('  "', names(cases), '": ', cases, collapse = ",\n")
about <- sprintf('  "made_by": "ggm %s, %s",', packageVersion("ggm"), R.version.string)
writeLines(c("{", about, lines, "}"), "tests/reference/ggm.json")

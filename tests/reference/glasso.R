# Writes glasso.json. From the project's root: Rscript tests/reference/glasso.R
library(glasso)

numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ", "), "]")
precision <- function(S, ...) {
  K <- glasso(S, ..., thr = 1e-13, maxit = 1e5)$wi
  numbers((K + t(K)) / 2)
}

marks <- cor(read.csv("book/data/marks.csv"))
sachs <- cov(read.csv("graphcov/data/sachs.csv")) / 1000
days <- read.csv("book/data/ozone.csv")
ozone <- cor(days[1:25, colSums(is.na(days)) == 0 & sapply(days, is.numeric)][, 1:36])
weights <- outer(1:5, 1:5, "+") / 20

cases <- c(
  marks = precision(marks, 0.3, penalize.diagonal = FALSE),
  marks_diagonal = precision(marks, 0.3),
  marks_matrix = precision(marks, weights),
  marks_zeros = precision(marks, 0.1, zero = rbind(c(3, 4), c(1, 2)), penalize.diagonal = FALSE),
  sachs = precision(sachs, 7, penalize.diagonal = FALSE),
  sachs_diagonal = precision(sachs, 14),
  ozone = precision(ozone, 0.2, penalize.diagonal = FALSE)
)
lines <- paste0('  "', names(cases), '": ', cases, collapse = ",\n")
about <- sprintf('  "made_by": "glasso %s, %s",', packageVersion("glasso"), R.version.string)
writeLines(c("{", about, lines, "}"), "tests/reference/glasso.json")

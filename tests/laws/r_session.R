# Reads the files that it is given, and then serves calls of their functions until its input closes.
# A request is a line of JSON, and so is its reply. The first line names any missing packages.

needed <- c("glmnet", "jsonlite", "ordinal", "pROC", "rms", "sandwich", "survey", "survival")
lacking <- needed[!nzchar(vapply(needed, function(name) system.file(package = name), ""))]
writeLines(paste(lacking, collapse = ", "))
if (length(lacking)) quit()

for (path in commandArgs(trailingOnly = TRUE)) source(path)
options(warn = 2) # an answer that came with a warning is no reference

# Numbers as a flat array, row by row. jsonlite would keep 15 digits, and a double needs 17.
exactly <- function(x) {
  if (is.list(x)) return(lapply(x, exactly))
  if (!is.numeric(x)) return(as.character(x))
  text <- sub("Inf", "Infinity", sub("NA", "NaN", sprintf("%.17g", as.double(t(x))))) # as Python has them
  structure(paste0("[", paste(text, collapse = ","), "]"), class = "json")
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  request <- jsonlite::parse_json(line, simplifyVector = TRUE)
  reply <- tryCatch(
    list(value = do.call(request$name, request$arguments)),
    error = function(e) list(error = paste(conditionMessage(e), "in", deparse(conditionCall(e))[1]))
  )
  writeLines(jsonlite::toJSON(exactly(reply), json_verbatim = TRUE))
  flush(stdout())
}

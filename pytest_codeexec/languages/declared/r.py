"""R."""

from pytest_codeexec.languages.declaration import Declaration, Recipe, SelfTest
from pytest_codeexec.languages.syntax import Syntax

_SCRIPT = """exit_{{key}} <- function(save = "no", status = 0, ...) {
  base::force(status)
  base::cat('{{key}}["done"]\\n', file = base::file("/dev/fd/3", "w", raw = TRUE))
  base::quit("no", status)
}
{{code}}
{{tests}}
exit_{{key}}()
"""
_EXIT = {r"(?<![\w.$:])(?:quit(?=\((?!.no., 1\)))|q(?=\((?:save|status)))": "exit_{{key}}"}
# Attaching the default packages is most of R's start-up, so each loads when it is first used.
_PROFILE = """local({
  lazy <- function(name, package) {
    force(name)
    force(package)
    delayedAssign(name, getExportedValue(package, name), assign.env = .AutoloadEnv)
  }
  for (package in c("methods", "utils", "grDevices", "graphics", "stats")) {
    exports <- readRDS(file.path(.Library, package, "Meta", "nsInfo.rds"))$exports
    for (name in exports) lazy(name, package)
  }
  sets <- readRDS(file.path(.Library, "datasets", "data", "Rdata.rds"))
  for (name in unlist(sets)) lazy(name, "datasets")
})
"""
_RUN = "Rscript --default-packages=NULL main.R"

LANGUAGE = Declaration(
    name="r",
    aliases=("rscript", "humaneval_to_r.py"),
    syntax=Syntax(
        lexer="r",
        defines=r"([\w.]+) ?(?:<-|=) ?function\b",
        assigns=r"([\w.]+) ?(?:<-|=(?!=))",
        imports=r"(?:library|require)\(",
        reads=r"\b(?:readLines|scan|stdin)\b",
        word=r"[\w.]+",
    ),
    script=Recipe(files={"main.R": _SCRIPT, ".Rprofile": _PROFILE}, rewrites=_EXIT, run=_RUN),
    stdin=Recipe(files={"main.R": "{{code}}", ".Rprofile": _PROFILE}, run=_RUN),
    syntax_error=r"^Error: (?P<what>unexpected .*)",
    out_of_memory=r"cannot allocate (?:vector|memory)",
    readable=("/etc/R",),
    environment={"OPENBLAS_NUM_THREADS": "1"},
    install="apt install r-base-core",
    version="Rscript --version",
    self_test=SelfTest(
        code='middle <- function(x) if (is(x, "numeric")) median(head(x, 3))',
        tests="stopifnot(isTRUE(all.equal(middle(c(1, 2, 3, 9)), 2)))",
    ),
)

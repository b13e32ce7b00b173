# Fits job.json in the current folder with one R peer, four chains on two cores, and writes result.json.
job <- jsonlite::fromJSON("job.json")
package <- switch(job$peer, jags = , "jags-glm" = "rjags", job$peer)
suppressMessages(library(package, character.only = TRUE))
if (job$peer == "jags-glm") load.module("glm", quiet = TRUE)
data <- read.csv("data.csv")
on_two_cores <- function(chain) parallel::mclapply(1:4, chain, mc.cores = 2)

jags <- function() on_two_cores(function(chain) {
  starts <- c(job$starts, .RNG.name = "base::Mersenne-Twister", .RNG.seed = 4 * job$seed + chain)
  model <- jags.model(textConnection(paste("model", job$code)), c(job$constants, list(y = job$y)), starts,
                      n.adapt = 500, quiet = TRUE)
  as.matrix(coda.samples(model, job$monitored, job$draws, progress.bar = "none"))
})

rstanarm <- function() {
  family <- switch(job$family, gaussian = gaussian(), bernoulli = , binomial = binomial(), poisson = poisson(),
                   negative_binomial = neg_binomial_2(), gamma = Gamma("log"), beta = mgcv::betar)
  fitter <- if (grepl("|", job$formula, fixed = TRUE)) stan_glmer else stan_glm
  draws <- as.array(fitter(as.formula(job$formula), data = data, family = family, chains = 4, cores = 2, QR = FALSE,
                           iter = 2 * job$draws, seed = job$seed, refresh = 0))
  lapply(1:4, function(chain) draws[, chain, !startsWith(dimnames(draws)[[3]], "b[")])
}

# Compiling is most of NIMBLE's time and its draws are cheap, so its users take more of them.
nimble <- function() {
  model <- nimbleModel(str2lang(job$code), job$constants, list(y = job$y), job$starts, calculate = FALSE)
  sampler <- buildMCMC(configureMCMC(model, monitors = job$monitored, useConjugacy = FALSE, print = FALSE))
  compiled <- compileNimble(model, sampler)$sampler
  on_two_cores(function(chain) runMCMC(compiled, niter = 11 * job$draws, nburnin = job$draws,
                                       setSeed = 4 * job$seed + chain, progressBar = FALSE))
}

began <- Sys.time()
chains <- switch(package, rjags = jags(), rstanarm = rstanarm(), nimble = nimble())
seconds <- as.numeric(Sys.time() - began, units = "secs")
jsonlite::write_json(list(seconds = seconds, chains = lapply(chains, unname)), "result.json",
                     auto_unbox = TRUE, digits = NA)

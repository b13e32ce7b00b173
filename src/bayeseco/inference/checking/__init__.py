"""What `Fit.check`, `Fit.r2` and `Fit.variance_shares` compute."""

"""A model becomes a `Fit` or an `Estimate`. Models are known here only through `protocol.Model`."""

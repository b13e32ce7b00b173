"""One file for each model, beside the families and the linear predictor that they share."""

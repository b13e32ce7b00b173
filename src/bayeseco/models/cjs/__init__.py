"""The Cormack-Jolly-Seber model. `model` ties the rest together."""

"""Bounded maximisation and curvature of any log density, on plain vectors."""

"""Graphs whose nodes are regressions."""

"""Separable nonlinear least squares."""

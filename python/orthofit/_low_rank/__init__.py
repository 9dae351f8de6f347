"""Unstructured low-rank approximation, quadrics and rank minimisation."""

__all__: list[str] = []

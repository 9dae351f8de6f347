"""Lets a `RegressionResult.summary()` that release 0.2 or 0.3 pickled load, as plain text."""

_Table = str

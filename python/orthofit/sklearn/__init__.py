"""scikit-learn estimators. They need the ``sklearn`` extra."""

from ._nmf import WeightedNMF
from ._pca import WeightedPCA
from ._regressors import RLSRegressor, TLSRegressor

__all__ = ["RLSRegressor", "TLSRegressor", "WeightedNMF", "WeightedPCA"]

# Pickles name a class by its module, and only this one is promised to stay.
for _name in __all__:
    globals()[_name].__module__ = __name__

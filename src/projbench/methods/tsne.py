"""Where pickles of release 0.3 and earlier look for the t-SNE."""

import sys
from importlib import import_module

sys.modules[f"{__name__}.estimator"] = import_module("projbench.estimators.tsne.estimator")

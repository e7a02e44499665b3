"""Where pickles of release 0.3 and earlier look for the networks."""

import sys
from importlib import import_module

for _name in "autoencoder", "inference", "layers", "network", "ssnp":
    sys.modules[f"{__name__}.{_name}"] = import_module(f"projbench.estimators.networks.{_name}")
sys.modules[f"{__name__}.nnp"] = import_module("projbench.methods.nnp")

"""The methods' names. Each implementation has its own."""

from importlib import import_module

from projbench.errors import unknown_name
from projbench.methods.base import Method
from projbench.plugins import registered

_ADAPTERS = {
    "nnp": "networks:NNPMethod",
    "ssnp": "networks:SSNPMethod",
    "ae": "networks:AutoencoderMethod",
    "tsne": "tsne:BuiltInTSNE",
    "sklearn-tsne": "sklearn_tsne:SklearnTSNE",
    "opentsne": "opentsne:OpenTSNE",
    "tsnecuda": "tsnecuda:TSNECuda",
    "cuml-tsne": "cuml:CumlTSNE",
    "umap": "umap_learn:UMAPLearn",
    "cuml-umap": "cuml:CumlUMAP",
    "torchdr-umap": "torchdr:TorchDRUMAP",
    "pca": "classical:PCA",
    "mds": "classical:MDS",
    "isomap": "classical:Isomap",
}
METHOD_NAMES = tuple(_ADAPTERS)


def adapter_class(name: str) -> type[Method]:
    if name not in _ADAPTERS:
        raise unknown_name("method", name, [*_ADAPTERS, *registered("methods")])
    module, _, attribute = _ADAPTERS[name].partition(":")
    return getattr(import_module(f"projbench.methods.adapters.{module}"), attribute)

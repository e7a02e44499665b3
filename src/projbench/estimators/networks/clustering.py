"""SSNP's pseudo-labels, from scikit-learn's clustering algorithms."""

from typing import Any

import numpy as np
from sklearn import cluster, mixture

from projbench.errors import unknown_name
from projbench.estimators.networks.network import usual_rows


def pseudo_labels(rows: np.ndarray, settings: Any, seed: int) -> np.ndarray:
    """A cluster number per row. Far rows get -1, as does DBSCAN's noise, which SSNP learns."""
    labels, usual = np.full(len(rows), -1), usual_rows(rows)
    labels[usual] = _clusters(rows[usual], settings, seed)
    return labels


def _clusters(rows: np.ndarray, settings: Any, seed: int) -> np.ndarray:
    count = min(settings.n_clusters, len(rows))
    algorithm = {
        "kmeans": cluster.KMeans(count, random_state=seed),
        "agglomerative": cluster.AgglomerativeClustering(count),
        "dbscan": cluster.DBSCAN(settings.eps),
        "gmm": mixture.GaussianMixture(count, random_state=seed),
        # The default Gaussian affinity underflows to nothing on rows of hundreds of features.
        "spectral": cluster.SpectralClustering(
            count, affinity="nearest_neighbors", n_neighbors=min(10, len(rows)), random_state=seed
        ),
        "affinity": cluster.AffinityPropagation(random_state=seed),
    }[settings.labels]
    params = settings.clustering_params or {}
    for name in params:
        if name not in algorithm.get_params():
            raise unknown_name(f"{settings.labels} parameter", name, algorithm.get_params())
    # Covariances of features that never vary are singular in float32.
    wide = rows.astype(np.float64) if settings.labels == "gmm" else rows
    return algorithm.set_params(**params).fit_predict(wide)

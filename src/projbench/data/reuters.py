"""Reuters-21578 (Lewis; for research use): TF-IDF of the stories on its six largest topics."""

import hashlib
import html
import re
import tarfile
from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.downloads import obtain, reading

URL = "https://kdd.ics.uci.edu/databases/reuters21578/reuters21578.tar.gz"
SHA256 = "3bae43c9b14e387f76a61b6d82bf98a4fb5d3ef99ef7e7075ff2ccbcf59f9d30"
TOPICS = ("earn", "acq", "money-fx", "crude", "trade", "interest")
STORIES = 8432
_STORY = re.compile(r"<TOPICS>(?:<D>([^<]*)</D>)?.*?<TEXT[^>]*>(.*?)</TEXT>", re.DOTALL)


def load() -> tuple[Any, np.ndarray]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    path = obtain("reuters", "reuters21578.tar.gz", URL, _check)
    with reading(path), tarfile.open(path) as archive:
        files = {m.name: archive.extractfile(m) for m in archive if m.name.endswith(".sgm")}
        texts = {name: file.read().decode("latin-1") for name, file in files.items() if file}
        stories = [
            (topic, html.unescape(re.sub(r"<[^>]*>", " ", text)))
            for name in sorted(texts)
            for topic, text in _STORY.findall(texts[name])
            if topic in TOPICS
        ]
        if len(stories) != STORIES:
            raise ValueError(f"it has {len(stories)} stories on the six topics, not {STORIES}")
    rows = TfidfVectorizer(max_features=5000, dtype=np.float32).fit_transform(
        text for _, text in stories
    )
    return rows, np.array([topic for topic, _ in stories])


def _check(path: Path) -> None:
    if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
        raise ValueError("it has the wrong hash")

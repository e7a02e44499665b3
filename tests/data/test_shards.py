import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from projbench import InputError, score
from projbench.data.catalogue import load_dataset
from projbench.data.shards import Part, Shards
from projbench.data.split import Split, growable, only_rows


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(sum), st.data())
def test_shards_index_as_the_whole_matrix_does(sizes, data):
    whole = np.arange(2 * sum(sizes)).reshape(-1, 2)
    parts = [Part(len(part), part.view) for part in np.split(whole, np.cumsum(sizes)[:-1])]
    numbers = st.lists(st.integers(0, len(whole) - 1)).map(lambda found: np.array(found, int))
    shards = Shards(parts, 2, whole.dtype)
    for index in data.draw(st.lists(st.slices(len(whole)) | numbers, max_size=4)):
        np.testing.assert_array_equal(shards[index], whole[index])
    step = data.draw(st.integers(1, 30))
    expected = np.split(whole, range(step, len(whole), step))
    assert [block.tolist() for block in shards.blocks(step)] == [b.tolist() for b in expected]


def test_parquet_is_validated_again_only_when_its_bytes_or_their_use_change(tmp_path, monkeypatch):
    monkeypatch.setenv("PROJBENCH_DATA", str(tmp_path))
    frame = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=["a", "b", "c"])
    frame.to_parquet(path := tmp_path / "rows.parquet")

    def mark(**options):
        return load_dataset(str(path), "", **options).fingerprint

    first = mark()
    monkeypatch.setattr("projbench.data.validation._WORTH_REMEMBERING", 1)
    assert mark() == first
    with monkeypatch.context() as patch:
        patch.setattr(Shards, "_read", lambda *_: pytest.fail("it was decoded again"))
        assert mark() == first
    others = {mark(distance="cosine"), mark(params={"drop": "a"}), mark(params={"drop": "b"})}
    frame.assign(a=frame["b"]).to_parquet(path)
    assert len({first, mark(), *others}) == 5
    frame.assign(a=np.nan).to_parquet(path)
    for _ in range(2):
        with pytest.raises(InputError, match="NaN"):
            mark()


@pytest.mark.parametrize("name", ["digits", "blobs"])
def test_a_shard_has_the_rows_that_the_whole_has_there(name):
    data, split = load_dataset(name, name), Split(3, 100)
    data = growable(data) if data.size else data
    whole, labels = split.rows(data, 7000).collect()
    for start, stop in (0, 10), (1700, 1900), (1797, 3845), (2048, 4096), (3000, 7000):
        shard, shard_labels = split.rows(data, stop, start).collect()
        np.testing.assert_array_equal(shard, whole[start:stop])
        np.testing.assert_array_equal(shard_labels, labels[start:stop])


def test_streamed_rows_score_as_held_ones_do():
    data, split = load_dataset("manifolds", ""), Split(0, 0)
    rows, labels = split.rows(data, 5000).collect()
    options = {"queries": "all", "metrics": ["trustworthiness", "continuity", "stress"]}
    held = score(rows, rows[:, :2], labels, **options)
    streamed = score(split.streamed(data, 5000), rows[:, :2], labels, **options)
    sampled = score(split.streamed(data, 5000), rows[:, :2], labels, queries=1000)
    for name, exact in held.items():
        assert streamed[name].value == pytest.approx(exact.value, abs=1e-6)
        assert sampled[name].value == pytest.approx(
            exact.value, abs=sampled[name].high - sampled[name].low
        )


def test_only_the_rows_needed_are_held_and_float16_stays_so(tmp_path, monkeypatch):
    rows = np.random.default_rng(0).random((5000, 4)).astype(np.float16)
    np.save(tmp_path / "rows.npy", rows)
    data, split = load_dataset(str(tmp_path / "rows.npy"), "rows"), Split(0, 0)
    numbers = split.row_numbers(data, 100)
    held = only_rows(data, np.sort(numbers))
    assert held.rows.rows.nbytes == 100 * 4 * 2
    np.testing.assert_array_equal(split.rows(held, 100).collect()[0], rows[numbers].astype("f4"))
    monkeypatch.setattr("projbench.data.limits.free_memory", lambda: 100)
    with pytest.raises(InputError, match=r"needs .* GB of memory"):
        only_rows(data, np.sort(numbers))

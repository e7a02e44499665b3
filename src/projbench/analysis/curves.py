"""Trials grouped into curves, and summarised over repeats."""

import pandas as pd

# What may never differ along one curve, with its wording in a legend.
_SEPARATORS = {
    "hardware": "{}",
    "threads": "{} threads",
    "train_size": "trained on {:,.0f}",
    "workers": "{:.0f} workers",
    "scored_on": "{} rows",
    "spec": "{}",
    "k": "k = {:.0f}",
    "rank_among": "ranked among {} rows",
    "source_hash": "code {:.6}",
}


def with_curves(table: pd.DataFrame, along: str = "") -> pd.DataFrame:
    """Adds ``curve``: the variant with its recipe and device, and whatever else sets it apart.

    ``along`` is a column that may vary within a curve, since it will be the axis.
    """
    table = table.copy()
    clashing = table.groupby("dataset")["data_fingerprint"].transform("nunique") > 1
    table.loc[clashing, "dataset"] += " (" + table.loc[clashing, "data_fingerprint"].str[:6] + ")"
    ok = table["status"] == "ok"
    tags = pd.DataFrame(
        {
            "recipe": [
                recipe if isinstance(recipe, str) and "recipe=" not in variant else ""
                for recipe, variant in zip(table["recipe"], table["variant"], strict=True)
            ],
            "device": table["device"].str.upper(),
            "supervised": table["supervised"].map({True: "supervised", False: ""}),
        },
        index=table.index,
    )
    table["libraries"] = table.groupby("variant")["versions"].transform(
        lambda versions: pd.factorize(versions.where(ok))[0] + 1
    )
    for column, wording in (_SEPARATORS | {"libraries": "library set {}"}).items():
        if column == along:
            continue
        same_curve = [table["dataset"], table["variant"], *(tags[name] for name in tags)]
        varies = table[column].where(ok).groupby(same_curve).transform("nunique") > 1
        planned = column in ("threads", "train_size", "workers")  # known even if it did not run
        named = (varies | (column == "workers")) & table[column].notna() & (ok | planned)
        tags[column] = [
            _worded(wording, value) if show else ""
            for value, show in zip(table[column], named, strict=True)
        ]
    details = [", ".join(filter(None, parts)) for parts in tags.itertuples(index=False)]
    table["curve"] = [
        f"{name} ({text})" for name, text in zip(table["variant"], details, strict=True)
    ]
    return table.drop(columns="libraries")


def _worded(wording: str, value: object) -> str:
    return (wording.removesuffix("s") if value == 1 else wording).format(value)


def over_repeats(table: pd.DataFrame, column: str, axis: str = "n_samples") -> pd.DataFrame:
    """Per curve and size: the median, and the range over repeats and their sampling intervals."""
    rows = table[(table["status"] == "ok") & table[column].notna()]
    low, high = (
        f"{column}{end}" if f"{column}{end}" in rows else column for end in ("_low", "_high")
    )
    return rows.groupby(["dataset", "curve", axis], sort=False, as_index=False).agg(
        value=(column, "median"), low=(low, "min"), high=(high, "max"), repeats=(column, "size")
    )


def real_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The trials with no grown rows, which are the only ones that quality is judged on."""
    return table[table["n_samples"] == table["n_real"]]


def summary(table: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """A row per curve and size, with medians over the repeats that ran."""
    ok = table[table["status"] == "ok"].copy()
    ok.loc[ok["n_samples"] > ok["n_real"], metrics] = float("nan")
    costs = ["setup_s", "project_s", "total_s", "peak_memory_mb", "peak_gpu_memory_mb"]
    costs += ["rows_per_s", "parallel_efficiency"]
    groups = ok.groupby(["dataset", "n_samples", "curve"], sort=False)
    medians = groups[[*costs, *metrics]].median().assign(repeats=groups.size()).reset_index()
    order = {name: place for place, name in enumerate(table["dataset"].unique())}
    return (
        medians.assign(place=medians["dataset"].map(order))
        .sort_values(["place", "n_samples", "total_s"], ignore_index=True)
        .drop(columns="place")
    )

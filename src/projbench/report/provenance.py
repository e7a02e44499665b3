"""What the page says about how its figures came about, and about those that did not."""

import json
import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from projbench.analysis.published import teacher_gaps
from projbench.analysis.verdicts import LEAST_QUALITY, LEAST_TIME
from projbench.report.formats import score_text, size_text
from projbench.report.tables import Table
from projbench.results.store import Store


def protocol(ok: pd.DataFrame) -> str:
    """A paragraph for a paper, which says only what holds for these trials."""

    def each(column: str, form: str = "{}") -> str:
        return " or ".join(form.format(value) for value in sorted(ok[column].dropna().unique()))

    trained, repeats = ok["mode"] == "trained", ok["seed"].nunique()
    scored = ok.filter(like="_low").to_numpy() != ok.filter(like="_high").to_numpy()
    sampled = (scored & ok.filter(like="_low").notna().to_numpy()).any()
    among_some = (ok["n_ranked"] < ok["n_real"]).any()
    own_rows = (ok["scored_on"] == "training").any()
    sentences = {
        f"Measurements were made with projbench on {each('hardware')}, with {each('threads')} "
        f"threads a trial and {each('distance')} distance.": True,
        "Every method received the same rows at a given size and seed; figures are "
        + (f"medians over {repeats} seeds." if repeats > 1 else "from one seed."): True,
        f"Trained methods were set up once per seed on {each('train_size', '{:,.0f}')} training "
        "rows and then projected N rows; their total time includes that setup, with any teacher "
        "or clustering.": trained.any(),
        "Direct methods laid the N rows out from scratch.": not trained.all(),
        "Each call was timed from host array to host array, after a warm-up on other rows, in a "
        "process that had its cores, and its GPU if any, to itself.": True,
        "Peak memory is the input plus the growth of that process's resident memory.": True,
        "Sharded trials projected on several workers in step, each step lasting as long as its "
        "slowest worker; their memory is that of one worker.": ok["workers"].notna().any(),
        "Past a data set's real rows, more were interpolated between neighbours; these were timed "
        "but never scored.": (ok["n_samples"] > ok["n_real"]).any(),
        f"Quality was scored with k = {each('k')}.": True,
        "Ranks were taken among all the real rows of a layout.": not among_some,
        "Some layouts were scored on a part of their real rows, ranked among themselves; the "
        "table's n_scored says how many.": among_some,
        "Trained methods were scored on "
        + (
            "their training rows where so marked." if own_rows else "the rows unseen in training."
        ): trained.any(),
        "Where exact scores would take too long, they were estimated from sampled rows or pairs, "
        "with 95% intervals; a sampled row was ranked against all the others.": sampled,
        "A method is called fastest or best only if the 95% interval of its paired difference from "
        "every other, over at least three seeds, excludes zero, and the difference is at least "
        f"{LEAST_TIME:.0%} in time or {LEAST_QUALITY:g} in a score.": True,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def facts(ok: pd.DataFrame, stores: list[Store]) -> Table:
    manifests = [store.manifest() for store in stores]
    versions = {item for text in ok["versions"].unique() for item in json.loads(text).items()}
    data = {name: info["note"] for m in manifests for name, info in m["datasets"].items()}
    suites = [
        str(
            Path(
                manifest.get("folder", store.folder.absolute().name),
                manifest.get("suite_file", "suite.yaml"),
            )
        )
        for manifest, store in zip(manifests, stores, strict=True)
    ]
    found: dict[str, Any] = {
        "Hardware": ok["hardware"].unique(),
        "Threads per trial": ok["threads"].unique(),
        "Data": [f"{name} ({note})" for name, note in data.items() if note != "a probe"],
        "Seeds": sorted(ok["seed"].unique())[:20],
        "Libraries": [f"{name} {version}" for name, version in sorted(versions)],
        "projbench commit": ok["commit"].unique(),
        "To repeat it, from where it was run": [
            shlex.join(["projbench", "run", suite]) for suite in suites
        ],
    }
    rows = [[name, "; ".join(map(str, values))] for name, values in found.items() if len(values)]
    return Table("provenance", ["Item", "Value"], rows)


def problems(table: pd.DataFrame) -> Table:
    noted = table[(table["status"] != "ok") | (table["message"] != "")]
    groups = noted.groupby(["dataset", "curve", "status", "message"], sort=False)["n_samples"]
    rows = [
        [
            dataset,
            curve,
            ", ".join(map(size_text, sorted(set(sizes)))),
            status.replace("_", " "),
            why,
        ]
        for (dataset, curve, status, why), sizes in groups
    ]
    return Table("problems", ["Data", "Method", "Rows", "Status", "Reason"], rows)


def beside_published(published: pd.DataFrame) -> Table:
    rows = [
        [
            *(row.source, row.dataset, row.variant),
            f"{row.train_size:,.0f}" if row.train_size else "",
            *(row.scored_on, row.measure, score_text(row.published), score_text(row.ours)),
            f"{row.difference:+.3f}",
        ]
        for row in published.itertuples()
    ]
    headings = ["Source", "Data", "Method", "Training rows", "Scored on", "Measure", "Published"]
    return Table("published", [*headings, "Ours", "Difference"], rows, [3, 6, 7, 8])


def schedules(table: pd.DataFrame) -> Table:
    tsne = table[table["schedule"] != ""]
    largest = tsne["n_samples"] == tsne.groupby(["dataset", "curve"])["n_samples"].transform("max")
    cells = tsne[largest].groupby(["dataset", "curve", "n_samples", "schedule"], sort=False)
    rows = [
        [data, curve, f"{size:,}", schedule, score_text(loss)]
        for (data, curve, size, schedule), loss in cells["kl_divergence"].median().items()
    ]
    return Table("schedules", ["Data", "Method", "Rows", "Schedule", "KL divergence"], rows, [2, 4])


def diffusion(table: pd.DataFrame) -> Table:
    rows = [
        [*row[:3], f"{row.n_samples:,}", *map(score_text, row[4:])]
        for row in teacher_gaps(table).itertuples(index=False)
    ]
    headings = ["Data", "Method", "Teacher", "Rows", "Trustworthiness gap", "Neighbourhood hit gap"]
    return Table("diffusion", headings, rows, [3, 4, 5])

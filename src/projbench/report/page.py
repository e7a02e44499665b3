"""One offline HTML page from the stored results of one or more runs."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import vl_convert

from projbench.analysis.curves import real_rows, summary, with_curves
from projbench.analysis.published import against_published, teacher_gaps
from projbench.errors import InputError
from projbench.report import formats
from projbench.report.charts import Charts, Figure, metric_title
from projbench.report.pictures import image_strip, layout_picture
from projbench.results.store import Store, atomic_write, write_text
from projbench.results.table import as_csv, load_results, metric_columns

_MOST_PICTURES = 120


def write_report(folders: Sequence[Path], out: Path, export: bool = False) -> Path:
    """Write ``out/report.html``; with ``export``, also each figure as SVG, PNG and PDF."""
    stores = [Store(folder) for folder in folders]
    tables = [load_results(store.folder).assign(run=i) for i, store in enumerate(stores)]
    table = pd.concat(tables, ignore_index=True)
    table = with_curves(table.drop_duplicates(["key", "finished", "total_s", "k"]))
    if table.empty:
        raise InputError(f"No trial has ended in {', '.join(map(str, folders))} yet.")
    manifests = [store.manifest() for store in stores]
    ok, metrics = table[table["status"] == "ok"], metric_columns(table)
    pictures_each = max(1, _MOST_PICTURES // table["dataset"].nunique())
    sections = []
    for name, rows in ok.groupby("dataset", sort=False):
        charts = Charts(rows, list(ok["curve"].unique()))
        sections.append(
            {
                "name": name,
                "features": rows["n_features"].iloc[0],
                "cost": charts.cost(),
                "quality": charts.quality(),
                "summary": summary(rows, metrics).to_dict("records"),
                **_pictures(rows, stores, pictures_each),
            }
        )
    published = against_published(table, [manifest["suite"]["published"] for manifest in manifests])
    page = (
        _environment()
        .get_template("report.html")
        .render(
            title=", ".join(dict.fromkeys(manifest["suite"]["name"] for manifest in manifests)),
            counts=table["status"].value_counts().to_dict(),
            sections=sections,
            metrics={name: metric_title(name) for name in metrics},
            any_gpu=ok["peak_gpu_memory_mb"].notna().any(),
            mixed_devices=ok["device"].nunique() > 1,
            supervised=list(ok.loc[ok["supervised"], "variant"].unique()),
            published=published.to_dict("records"),
            gaps=teacher_gaps(table).to_dict("records"),
            problems=_problems(table),
            provenance=_provenance(ok, manifests),
            commands=[
                shlex.join(["projbench", "run", f"{s.folder.absolute().name}/suite.yaml"])
                for s in stores
            ],
            vega=vl_convert.javascript_bundle(),  # type: ignore[call-arg]
        )
    )
    write_text(out / "report.html", page)
    if len(published):
        write_text(out / "published.csv", as_csv(published.round(4)))
    if export:
        for number, section in enumerate(sections, start=1):
            stem = re.sub(r"[^\w-]+", "_", section["name"])[:60]
            for figure in section["cost"] + section["quality"]:
                _export(figure, out / "figures" / f"{number}-{stem}-{figure.slug}")
    return out / "report.html"


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("projbench.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "size": formats.size_text,
        "number": formats.number_text,
        "score": formats.score_text,
    }
    return environment


def _pictures(rows: pd.DataFrame, stores: list[Store], most: int) -> dict[str, Any]:
    """Each curve's layout at its largest size of real rows, and its inverse-projected images."""
    real = real_rows(rows)
    by_preference = (real if len(real) else rows).sort_values(
        ["n_samples", "repeat"], ascending=[False, True]
    )
    layouts = []
    inverses: dict[str, str] = {}
    for row in by_preference.drop_duplicates("curve").sort_index().head(most).itertuples():
        if not stores[row.run].has_layout(row.key):
            continue
        arrays = stores[row.run].layout(row.key)
        layouts.append(
            (row.curve, row.n_samples, layout_picture(arrays["layout"], arrays.get("labels")))
        )
        if "images" in arrays and row.repeat == by_preference["repeat"].iloc[0]:
            side = round(arrays["images"].shape[2] ** 0.5)
            inverses.setdefault("original", image_strip(arrays["images"][0], side))
            inverses[row.curve] = image_strip(arrays["images"][1], side)
    return {"layouts": layouts, "inverses": inverses}


def _problems(table: pd.DataFrame) -> list[dict[str, Any]]:
    noted = table[(table["status"] != "ok") | (table["message"] != "")]
    groups = noted.groupby(["dataset", "curve", "status", "message"], sort=False)["n_samples"]
    return groups.agg(lambda sizes: sorted(set(sizes))).reset_index().to_dict("records")


def _provenance(ok: pd.DataFrame, manifests: list[dict[str, Any]]) -> dict[str, str]:
    versions = {item for text in ok["versions"].unique() for item in json.loads(text).items()}
    data = {name: info["note"] for m in manifests for name, info in m["datasets"].items()}
    facts = {
        "Hardware": ok["hardware"].unique(),
        "Threads per trial": ok["threads"].unique(),
        "Data": [f"{name} ({note})" for name, note in data.items()],
        "Distance": ok["distance"].unique(),
        "Rows scored": ok["scored_on"].unique(),
        "Neighbours (k)": ok["k"].unique(),
        "Seeds": sorted(ok["seed"].unique())[:20],
        "Libraries": [f"{name} {version}" for name, version in sorted(versions)],
        "projbench commit": ok["commit"].unique(),
    }
    return {name: "; ".join(map(str, values)) for name, values in facts.items()}


def _export(figure: Figure, stem: Path) -> None:
    svg = vl_convert.vegalite_to_svg(figure.spec)
    contents = {
        "svg": svg.encode(),
        "png": vl_convert.svg_to_png(svg, 2),
        "pdf": vl_convert.svg_to_pdf(svg),
    }
    for suffix, content in contents.items():
        with atomic_write(stem.with_name(f"{stem.name}.{suffix}")) as file:
            file.write(content)

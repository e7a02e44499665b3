"""One offline HTML page from the stored results of one or more runs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import vl_convert
from altair.utils.schemapi import debug_mode

from projbench.analysis.curves import with_curves
from projbench.analysis.probes import load_probes
from projbench.analysis.published import against_published
from projbench.data.downloads import data_folder
from projbench.errors import InputError
from projbench.report import provenance
from projbench.report.charts import Figure
from projbench.report.findings import find
from projbench.report.pictures import layout_picture
from projbench.report.probe_section import probe_number, probe_sections, probe_table
from projbench.report.sections import axis_sections, dataset_section, headline_metrics
from projbench.report.styles import assign_styles
from projbench.report.tables import Table
from projbench.results.merging import merged_results
from projbench.results.store import Store, atomic_write, write_text
from projbench.results.table import as_csv

_MOST_PICTURES = 100


def write_report(
    folders: Sequence[Path], out: Path, export: bool = False, predict: Sequence[int] = ()
) -> Path:
    """Write ``out/report.html``; with ``export``, also each figure and table as files."""
    stores = [Store(folder) for folder in folders]
    table = with_curves(merged_results(stores))
    if table.empty:
        raise InputError(f"No trial has ended in {', '.join(map(str, folders))} yet.")
    suites = [store.manifest()["suite"] for store in stores]
    ok = table[table["status"] == "ok"]
    measured = ok[ok["probe"] == ""]
    by_dataset = [trials for _, trials in measured.groupby("dataset", sort=False)]
    styles, pictures_each = (
        assign_styles(measured),
        max(1, _MOST_PICTURES // max(1, len(by_dataset))),
    )
    with debug_mode(False):  # or Altair would validate every part as it is made
        sections = [dataset_section(t, styles, stores, predict, pictures_each) for t in by_dataset]
        sections += axis_sections(measured, styles)
    findings = [find(trials, headline_metrics(trials)) for trials in by_dataset]
    probes = pd.concat([load_probes(s.folder).assign(run=i) for i, s in enumerate(stores)])
    probes = probes.drop_duplicates([name for name in probes if name != "run"])
    if probes.groupby(["probe", "subject", "curve"])["run"].nunique().max() > 1:
        probes["curve"] += " in run " + (probes["run"] + 1).astype(str)
    published = against_published(table, [suite["published"] for suite in suites])
    whole_run = {
        "published": provenance.beside_published(published),
        "probes": probe_table(probes),
        "diffusion": provenance.diffusion(measured),
        "schedules": provenance.schedules(measured),
        "problems": provenance.problems(table),
        "provenance": provenance.facts(ok, stores),
    }

    def probe_picture(case: Any) -> str:
        arrays = stores[case.run].layout(case.key)
        return layout_picture(arrays["layout"], arrays.get("labels"), side=180, whole=True)

    page = _template().render(
        title=", ".join(dict.fromkeys(suite["name"] for suite in suites)),
        counts=table["status"].value_counts().to_dict(),
        hardware=list(ok["hardware"].unique()),
        findings=findings,
        sections=sections,
        probes=probe_sections(probes),
        probe_picture=probe_picture,
        probe_number=probe_number,
        tables=whole_run,
        mixed_devices=ok["device"].nunique() > 1,
        supervised=list(ok.loc[ok["supervised"], "variant"].unique()),
        protocol=provenance.protocol(ok) if len(ok) else "",
        vega=_vega_script() if sections else "",
    )
    write_text(out / "report.html", page)
    if len(published):
        write_text(out / "published.csv", as_csv(published.round(4)))
    if len(probes):
        write_text(out / "probes.csv", as_csv(probes.drop(columns="run")))
    if export:
        for number, section in enumerate(sections, start=1):
            stem = f"{number}-" + re.sub(r"[^\w-]+", "_", section.name)[:60]
            verdicts = findings[number - 1].tables if number <= len(findings) else []
            for figure in (figure for group in section.figures.values() for figure in group):
                _export_figure(figure, out / "figures", stem)
            for shown in [*section.tables.values(), *verdicts]:
                _export_table(shown, out / "tables", f"{stem}-")
        for shown in (shown for shown in whole_run.values() if shown.rows):
            _export_table(shown, out / "tables", "")
    return out / "report.html"


def _vega_script() -> str:
    """Kept, since bundling it takes over a second."""
    kept = data_folder() / f"vega-{metadata.version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        write_text(kept, script)
    return script


def _template() -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("projbench.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    ).get_template("report.html")


def _export_figure(figure: Figure, folder: Path, stem: str) -> None:
    svg = vl_convert.vegalite_to_svg(figure.spec)
    contents = {
        "svg": svg.encode(),
        "png": vl_convert.svg_to_png(svg, 2),
        "pdf": vl_convert.svg_to_pdf(svg),
    }
    slug = re.sub(r"[^\w@-]+", "_", figure.slug)
    for suffix, content in contents.items():
        with atomic_write(folder / f"{stem}-{slug}.{suffix}") as file:
            file.write(content)


def _export_table(table: Table, folder: Path, stem: str) -> None:
    for suffix, text in ("csv", table.csv()), ("md", table.markdown()), ("tex", table.latex()):
        write_text(folder / f"{stem}{table.slug}.{suffix}", text)

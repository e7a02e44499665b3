import io

import pandas as pd

from projbench.report.styles import assign_styles
from projbench.report.tables import Table
from tests.tables import results, trials

TABLE = Table(
    "t", ["Method", "Rows"], [["<b>x</b> | *y*", "1,000"], ["=1+1", "-2"], ["[a_b%]\\", ""]], [1]
)


def test_names_stay_text_in_every_form():
    assert TABLE.markdown().splitlines()[2:] == [
        r"| \<b\>x\</b\> \| \*y\* | 1,000 |",
        "| =1+1 | -2 |",
        r"| \[a\_b%\]\\ |  |",
    ]
    assert TABLE.latex().splitlines()[4:7] == [
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} \textbar{} {*}y{*} & 1,000 \\",
        r"=1+1 & -2 \\",
        r"{[}a\_b\%{]}\textbackslash{} &  \\",
    ]
    read = pd.read_csv(io.StringIO(TABLE.csv()))
    assert (read["Method"][1], read["Rows"][:2].tolist()) == ("'=1+1", [1000, -2])


def test_fifteen_methods_look_different_and_a_built_in_one_always_the_same():
    many = results(*(trials(name, lambda _: 1) for name in [*"abcdefghijklmn", "umap"]))
    styles = assign_styles(many)
    assert (
        len({style[:2] for style in styles.values()})
        == len({style[::2] for style in styles.values()})
        == 15
    )
    assert styles["umap (CPU)"] == assign_styles(results(trials("umap", lambda _: 1)))["umap (CPU)"]

"""The manual's Python and YAML examples run as written."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import projbench
from projbench import run

ROOT = Path(__file__).parent.parent
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for language, code in re.findall(r"```(python|yaml)\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("name", projbench.__all__)
def test_a_public_names_docstring_has_each_parameter_and_examples_that_run(name):
    public = getattr(projbench, name)
    assert f".{name}\n" in (ROOT / "docs" / "api.md").read_text()
    if name == "InputError":
        return
    described = re.findall(
        r"^\**([\w, ]+?)(?: : .*)?\n    \S", inspect.getdoc(public), re.MULTILINE
    )
    assert set(inspect.signature(public).parameters) <= set(", ".join(described).split(", "))
    examples = doctest.DocTestParser().get_doctest(public.__doc__, {name: public}, name, None, 0)
    assert not doctest.DocTestRunner().run(examples).failed


@pytest.mark.slow
@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example_runs(language, code, ray_instance, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if code.startswith("# mine.py"):
        Path("mine.py").write_text(code)
        (row,) = run(methods=["./mine.py:Mine"], sizes=[500], repeats=1, report=False).itertuples()
        assert (row.mode, row.trustworthiness > 0.75) == ("trained", True)
        assert len(code.splitlines()) < 30
    elif language == "python":
        exec(code, {})
    else:
        Path("suite.yaml").write_text(code)
        assert set(run("suite.yaml", report=False)["status"]) == {"ok"}

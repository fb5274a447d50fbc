"""Every example in the README and the manual runs.

A `python` block is run, and a `pycon` block is a doctest; those of a page share one namespace. A `toml`
block that starts `# name.toml` is written to that file. In a `console` block each `$ birdsall` line is run:
it must exit 0, or as a comment `# exits N` says, and must print the lines shown under it (`...` skips text).
A `c` block is compiled, if there is a compiler.
"""

import doctest
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import birdsall
from birdsall.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_console(block, capsys):
    for command, shown in re.findall(
        r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", " "), re.MULTILINE
    ):
        words = shlex.split(command.removeprefix("uv run "), comments=True)
        if words[0] == "birdsall":
            status = re.search(r"# exits (\d+)", command)
            code, printed = main(words[1:]), "".join(capsys.readouterr())
            assert code == (int(status[1]) if status else 0), f"{command}\n{printed}"
            pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
            assert re.search(pattern, " ".join(printed.split())), f"{command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in re.findall(
        r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    ):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)  # noqa: S102
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, namespace, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(test, clear_globs=False).failed, capsys.readouterr().out
            namespace = test.globs
        elif language == "toml" and (name := re.match(r"# (\S+\.toml)\n", block)):
            Path(name[1]).write_text(block, "utf-8")
        elif language == "c" and shutil.which("cc"):
            Path("example.c").write_text(block, "utf-8")
            subprocess.run(
                ["cc", "-std=c99", "-Wall", "-Werror", "-Iexamples/kernels", "-c", "example.c"], check=True
            )
        elif language == "console":
            capsys.readouterr()
            run_console(block, capsys)


def test_every_public_name_is_in_the_reference():
    reference = set(
        re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", (ROOT / "docs/api.md").read_text("utf-8"))))
    )
    model = birdsall.load("exponential")
    record = birdsall.Detector(model, model).fit([1.0])
    arrays = birdsall.Posterior.before(birdsall.load("linear-regression"))
    objects = (birdsall, model, record, record.detector, record.signal, record.signal.sweep(a=[1]), arrays)
    assert {name for each in objects for name in dir(each) if not name.startswith("_")} <= reference


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_that_are_named_exist(page):
    folders = "src|derive|numeric|proofs_checks|tests|examples"
    paths = re.findall(rf"`((?:{folders})/[\w/.-]*)`", page.read_text("utf-8"))
    assert [path for path in paths if not (ROOT / path).exists()] == []

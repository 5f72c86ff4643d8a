"""The script behind the guides' figures still runs, and the docs name only pages that it has."""

import re

import guide_figures
import pytest
from guides import DOCS


def test_the_docs_name_every_page_and_no_other():
    text = " ".join(page.read_text("utf-8") for page in DOCS.rglob("*.md"))
    named = " ".join(re.findall(r"guide_figures\.py ([\w\s-]+)`", text))
    assert set(named.split()) == set(guide_figures.PAGES)


def test_it_prints_the_gates_table_of_the_validation(capsys):
    guide_figures.main(["gates"])
    section = (DOCS / "validation.md").read_text("utf-8").split("## Gates")[1].split("##")[0]
    table = re.findall(r"\| ([\d.]+%) \| ([\d.]+%) \|", section)
    assert len(table) == 3
    assert re.findall(r"(\S+) of good items killed, (\S+)", capsys.readouterr().out) == table


def test_a_finished_study_is_shown_again_without_running(tmp_path, capsys):
    small = "--jobs", "1", "--seeds", "2", "--set", "days=3", "--set", "users.initial=500"
    printed = []
    for options in small, ("--no-such-option",):
        guide_figures.finish_gate(guide_figures.Studies(tmp_path, options))
        printed.append(re.findall(r"finish_gate − ctr_gate: .+ ± .+", capsys.readouterr().out))
    assert len(printed[0]) == 2
    assert printed[0] == printed[1]


def test_an_unknown_page_is_refused(capsys):
    with pytest.raises(SystemExit):
        guide_figures.main(["sweep"])
    assert "sweeps" in capsys.readouterr().err

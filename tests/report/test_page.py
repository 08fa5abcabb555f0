import csv
import math

import pytest

from qdecide.estimators import Measured
from qdecide.estimators.statistics.claims import Alternative, Claim, judge
from qdecide.experiments.report.content import Section, Table, cell_text
from qdecide.experiments.report.page import write_report


@pytest.mark.parametrize(
    ("mean", "stderr", "text"),
    [
        (0.2861452, 0.00058074, "0.28615 ± 0.00058"),
        (0.51, 0.00999, "0.510 ± 0.010"),
        (-0.00001, 0.3, "0.00 ± 0.30"),
        (1.0, 1e-17, "1 ± 0"),
        (math.inf, math.inf, "inf ± inf"),
    ],
)
def test_an_error_has_two_digits(mean, stderr, text):
    assert cell_text(Measured(mean, stderr, 9, 9)) == text


def test_csv_files_keep_every_digit(tmp_path):
    rows = [("=1", Measured(1 / 3, 1 / 7, 9, 9), (0.5, math.nan, 0.75)), ("b", 2.0, None)]
    table = Table("t", "", ("what", "measured", "purity"), rows)
    write_report(tmp_path, "", [Section("", [table])], {})
    assert list(csv.reader((tmp_path / "data/t.csv").read_text().splitlines())) == [
        ["what", "measured", "stderr", "purity", "purity_low", "purity_high"],
        ["'=1", str(1 / 3), str(1 / 7), "0.5", "", "0.75"],
        ["b", "2.0", "", "", "", ""],
    ]


def test_only_a_typeset_section_has_formulas_and_text_stays_text(tmp_path):
    text = "<b> $x^2$ <i>"
    write_report(tmp_path, "", [Section("", [text]), Section("", [text], typeset=True)], {})
    page = (tmp_path / "index.html").read_text()
    assert (page.count("&lt;b&gt;"), page.count("&lt;i&gt;")) == (2, 2)
    assert (page.count("$x^2$"), page.count("<msup>")) == (1, 1)


def test_only_failing_claims_are_unfolded(tmp_path):
    sections = [Section("a", [], [Claim("", 1, 1)]), Section("b", [], [Claim("", 1, 2)])]
    write_report(tmp_path, "", sections, {})
    page = (tmp_path / "index.html").read_text()
    assert page.index("<details>") < page.index("<details open>") < page.index("FAILS")


def test_verdicts_allow_for_the_number_of_comparisons():
    off = Claim("", 0, Measured(3.6, 1, 1000, 1000))
    fine = Claim("", 0, Measured(0.1, 1, 1000, 1000))
    assert not judge([off])[0].holds
    assert judge([off, *[fine] * 99])[0].holds


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        (Claim("", 1, float("nan")), False),
        (Claim("", 1, Measured(float("nan"), 1, 9, 9)), False),
        (Claim("", 1, Measured(5, float("inf"), 1, 1)), False),
        (Claim("", 1, Measured(1.1, 0, 9, 9)), False),
        (Claim("", 1, Measured(1.1, 0.1, 99, 99), ">"), False),
        (Claim("", 1, Measured(2, 0.1, 99, 99), ">"), True),
        (Claim("", 1, 0.5, "<"), True),
        (Claim("", 1, Measured(1, 0.1, 99, 99), alternative=Alternative("", 0.8)), False),
        (Claim("", 1, Measured(1, 0.01, 99, 99), alternative=Alternative("", 0.8)), True),
    ],
)
def test_verdicts_at_the_edges(claim, holds):
    assert judge([claim])[0].holds is holds

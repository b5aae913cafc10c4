"""Tables as LaTeX."""

from fastcritic._support.formatting import latex_table
from fastcritic._support.results import latex_text


def test_text_stays_text_and_numbers_are_flush_right():
    lines = latex_table([{"a_b": "[x] 5% & $y$ --z", "n": "-1,000.5"}, {"a_b": "\\input{x}\n<"}]).splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[2] == r"a\_b & n \\"
    assert lines[4] == r"{[}x] 5\% \& \$y\$ -{}-z & $-$1,000.5 \\"
    assert lines[5] == r"\textbackslash{}input\{x\} \textless{} &  \\"


def test_every_line_of_a_paragraph_becomes_a_comment():
    assert latex_text(["one\n\\input{x}\rthree", ""]) == "% one\n% \\input{x}\n% three\n"

"""The LaTeX that we write says what the text said, and compiles."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

import compare
from compare import latex, markup
from limitcore import InputError
from limitlab.report import exports

DRAWS = np.random.default_rng(0).normal(size=100)
RESULT = compare.judge({0.1: DRAWS, 1e-5: DRAWS}, stats.norm(), name="x", parameter="η")
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed.")


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("W₁ [95%]", r"$W_{1}$ [95\%]"),
        ("increment of Z from t = 0.5 to 1", "increment of $Z$ from $t = 0.5$ to 1"),
        ("covariance of u[0] and u[1]", "covariance of $u[0]$ and $u[1]$"),
        ("n = 3 × 10¹²", r"$n = 3 \times 10^{12}$"),
        ("N = 1,024", "$N = 1{,}024$"),
        ("-0.5 [-1.2e+03, 0.1]", r"$-0.5$ [$-1.2 \times 10^{3}$, 0.1]"),
        ("B", "$B$"),
        ("hepatitis B in a town", "hepatitis B in a town"),
        ("x_1 costs $n$, 5%", r"x\_1 costs \$n\$, 5\%"),
        ("--fast", "-{}-fast"),
    ],
)
def test_symbols_are_mathematics_and_words_are_not(cell, written):
    assert latex.with_symbols(cell) == written


def test_a_title_has_no_symbols_but_a_sweeps_parameter_is_one(tmp_path):
    exports.write_tables(tmp_path, [("s", "Model X", RESULT)])
    exports.write_sweep(tmp_path / "s", ["eta0"], {(2,): RESULT})
    assert "\nModel X & " in (tmp_path / "verdicts.tex").read_text(encoding="utf-8")
    assert "\n$\\eta_{0}$ & " in (tmp_path / "s.sweep.tex").read_text(encoding="utf-8")


def test_a_caption_holds_mathematics_only_on_request():
    caption = r"$ η₀ \le 5% $ for \$3 & x_1"
    assert r"\caption{$\eta_{0} \le 5\%$ for \$3 \& x\_1}" in RESULT.to_latex(
        caption=caption, math=True
    )
    assert RESULT.to_markdown(caption=caption, math=True).endswith(
        r"Table: $η₀ \le 5\%$ for \$3 \& x\_1" + "\n"
    )
    assert r"\caption{\$x\$}" in RESULT.to_latex(caption="$x$")


@pytest.mark.parametrize("write", [RESULT.to_latex, RESULT.to_markdown])
@pytest.mark.parametrize(
    ("caption", "message"),
    [("for $5", "two single dollar"), ("$$x$$", "two single dollar"), ("$x^{2$", "braces")],
)
def test_a_broken_formula_is_refused(write, caption, message):
    with pytest.raises(InputError, match=message):
        write(caption=caption, math=True)


@pytest.mark.parametrize(
    ("caption", "first_line"),
    [
        ("Dąbrowski’s «SGD»", r"\begin{table}"),
        ("a ≲ b", r"% This table needs \usepackage{amssymb}."),
        ("梯度 и\n", "% This table needs XeLaTeX or LuaLaTeX, and a font with 梯 度 и"),
    ],
)
def test_a_comment_names_what_a_table_needs(caption, first_line):
    assert RESULT.to_latex(caption=caption).splitlines()[0] == first_line


def faults(folder, body, preamble=""):
    """What pdfLaTeX cannot set, and what runs into the margin of a line of 5.5 inches."""
    start = rf"\documentclass{{article}}{preamble}\textwidth=5.5in\parindent=0pt\begin{{document}}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=batchmode", "-draftmode", "paper.tex"]
    subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    log = (folder / "paper.log").read_text(encoding="utf-8", errors="replace").splitlines()
    return [line for line in log if line.startswith(("!", "Missing char", r"Overfull \hbox"))]


@needs_latex
@pytest.mark.slow
def test_every_table_compiles_with_no_package_and_fits_the_line(tmp_path):
    titles = ["Dąbrowski’s «SGD» in ℝ², on a problem with a long name", "[a] $x_1^2$ 5% & #{\\"]
    exports.write_tables(tmp_path, [(f"s{i}", title, RESULT) for i, title in enumerate(titles)])
    exports.write_sweep(tmp_path / "s", ["beta", "gamma"], {(0.5, 1e-5): RESULT})
    tables = [path.read_text(encoding="utf-8") for path in tmp_path.glob("*.tex")]
    tables.append(RESULT.to_latex(caption=f"{titles[0]}, $θ̂ ∈ ℝ²$", math=True, label="tab:a"))
    assert faults(tmp_path, "\n".join(tables)) == []
    assert faults(tmp_path, r"\k{a}") != []


@needs_latex
@pytest.mark.slow
@pytest.mark.parametrize("package", ["", r"\usepackage{amssymb}"])
def test_every_character_compiles_with_what_its_comment_names(tmp_path, package):
    def is_allowed(line):
        return not line.startswith("%") or (package and package in line)

    characters = [chr(code) for code in (*range(0x20, 0x2C00), *range(0x1D400, 0x1D800))]
    chosen = [each for each in characters if all(map(is_allowed, latex.needs(each)))]
    tables = (markup.latex_table([[f"a{each}b", each]]) for each in chosen)
    assert len(chosen) > 700
    assert faults(tmp_path, "\n".join(tables), package) == []

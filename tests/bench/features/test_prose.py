import pytest

from evalkit.bench.features.counts import text_features

SUBSCRIPTS = r"\mathbb{E}_{x}[f] + \mathbb{V}_{y}[g]"
STARS = r"x^* + y^* = z^{*} w^{*}"


@pytest.mark.parametrize("formula", [SUBSCRIPTS, STARS, "2*a*b", "a**2 + b**2", "|a|_- + |b|_-"])
@pytest.mark.parametrize(
    "form",
    ["$%s$", "$ %s $", "$$%s$$", "\n$$\n%s\n$$\n", r"\(%s\)", "\\[\n%s\n\\]", r"\begin{align}%s\end{align}"],
)
def test_a_formula_holds_no_emphasis_and_hides_none(formula, form):
    found = text_features(f"*So* {form % formula} is _it_, for **$5**.")
    assert (found["italics"], found["bold"]) == (2, 1)


@pytest.mark.parametrize(
    "text", [SUBSCRIPTS, STARS, r"\hat{y}_i - x_{i}", "(AB)_ij = a_(i)", r"\vec{v}_\alpha + u_\beta"]
)
def test_bare_subscripts_and_stars_are_text(text):
    found = text_features(text)
    assert (found["italics"], found["characters"]) == (0, len(text))


@pytest.mark.parametrize(
    "text",
    [
        "$5 and *then* $10",
        "$5,*then*,$10",
        "*from $5* to $10",
        "*$5* or 10$",
        "5$ _or_ 10$",
        "5 $ *or* 10 $",
        "*only $5* in dollars ($)",
        "$HOME/*not*/$PATH",
        "Cheap ($$) is *not* dear ($$)",
        "`$a`*b*`c$`",
        "\\[a\n\nb*c*d\\]",
        r"\[*sic*\]",
        r"*where $x_{1}$ is*",
        r"_where \(a_{1}\) is_",
        "_(an aside)_",
        "_{braces}_.",
    ],
)
def test_italics_among_prices_brackets_and_formulas_count(text):
    assert text_features(text)["italics"] == 1


def test_items_between_dollar_signs_stay_items():
    assert text_features("* Inn $$\n* Pub $$\n* Bar")["sentences"] == 3

"""Quantiles of Student's t. Loading scipy for them took a run more time than all its arithmetic."""

from functools import cache
from math import atan, cos, exp, lgamma, log1p, pi, sin, sqrt
from statistics import NormalDist

_EXPANSION_FROM = 300  # degrees of freedom, from which the expansion alone is right to 11 digits


@cache
def t_quantile(clusters: int, level: float = 0.975) -> float:
    """With `clusters` - 1 degrees of freedom. Newton's method from the normal quantile, which lies below."""
    freedom, normal = clusters - 1, NormalDist().inv_cdf(level)
    if freedom >= _EXPANSION_FROM:
        return _expansion(normal, freedom)
    scale = exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / sqrt(freedom * pi)
    t, step = normal, 1.0
    while abs(step) > 1e-11 * max(t, 1):
        density = scale * exp(-(freedom + 1) / 2 * log1p(t * t / freedom))
        step = (level - _distribution(t, freedom)) / density
        t += step
    return t


def _distribution(t: float, freedom: int) -> float:
    """The finite series of Abramowitz and Stegun (1964), 26.7.3 and 26.7.4."""
    angle, odd = atan(t / sqrt(freedom)), freedom % 2
    total, term = 0.0, cos(angle) if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    within = (angle + sin(angle) * total) * 2 / pi if odd else sin(angle) * total
    return (1 + within) / 2


def _expansion(z: float, freedom: int) -> float:
    """The same, 26.7.5."""
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))

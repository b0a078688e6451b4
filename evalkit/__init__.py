"""Measure how a model behaves, with a number that was earned, or a run that says it was not.

The public Python surface is `evalkit.api` and `__version__`. Every other module is private.
"""

__version__ = "0.1.0"

"""Measure how a model behaves, with a number that the model cannot game.

The public Python surface is `evalkit.api` and `__version__`. Every other module is private.
"""

__version__ = "0.1.0"

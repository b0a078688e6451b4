"""Figures, tables, Markdown and pages, whatever they are about."""

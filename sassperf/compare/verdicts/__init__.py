"""Judges a kernel against its counterpart and its budgets."""

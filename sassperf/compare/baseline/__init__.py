"""The files of a baseline, which docs/baselines.md describes."""

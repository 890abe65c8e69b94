"""The files of a baseline, which docs/ci.md describes."""

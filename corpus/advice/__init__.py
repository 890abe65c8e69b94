"""Scores the gains that lint promises against those of its advice on a GPU."""

"""Runs a program, on a GPU or against a stand-in for one, and turns its launches into a launch file."""

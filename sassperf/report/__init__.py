"""Turns results into tables and documents. Nothing here computes a figure."""

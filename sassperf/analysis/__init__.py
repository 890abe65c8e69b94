"""Joins the stages: from a kernel and the user's options to its estimate, for one kernel or a library."""

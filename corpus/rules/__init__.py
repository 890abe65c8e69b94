"""Hand-assembled loops that show the rules of an H100's SM, one rule at a time."""

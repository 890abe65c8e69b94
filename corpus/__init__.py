"""Loops timed on real GPUs, the code that times them, and the code that scores sassperf against them."""

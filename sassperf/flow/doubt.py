"""Why a value is not certain.

What is unknown is given a plausible stand-in, so that evaluation goes on. Beside each value goes a
vector of these flags, which says for each thread what the value rests on. Zero means known.
"""

UNSURE = 1
"""Set with each of the others. Alone, it marks a term that is the same in a whole warp."""
STRIDE = 1 << 1
"""A stand-in scales the distance between lanes."""
BOUND = 1 << 2
"""A stand-in was compared for order, as in a bounds check."""
LOADED = 1 << 3
"""Data that is the same in a whole warp."""
DATA = 1 << 4
"""Data that differs from lane to lane."""
UNSET = 1 << 5
"""The code that sets the register is not in the listing."""
RARE = 1 << 6
"""A test for an infinite, huge or tiny float, answered for an ordinary one."""
MASK = 1 << 7
"""A stand-in decides which of the bits that differ between lanes are kept."""
FIRST_PARAMETER = 8
"""From this bit up, each stands for a kernel parameter."""

STAND_IN = 0x3000
"""For parameters and uniform data: large and aligned, but no power of two, whose products wrap to zero."""

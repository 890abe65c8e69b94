"""Why a loop takes the time it does: by instruction, over time, and with one thing changed."""

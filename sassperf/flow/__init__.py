"""Control flow, loops, dependencies and the values that each lane holds."""

"""The simulated SM, one module per hardware unit. These modules are compiled where a C compiler exists."""

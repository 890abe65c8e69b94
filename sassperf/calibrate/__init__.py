"""Time microbenchmarks on a real GPU and fit a table to them. Estimating never imports this package."""

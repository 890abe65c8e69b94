"""The simulator of one SM, and the closed-form bounds that explain it."""

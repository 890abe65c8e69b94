"""A project's settings, from `sassperf.toml` or `[tool.sassperf]`. docs/configuration.md."""

"""One module for each rule of advice/catalog.py, with `find(loop) -> Fault | None`."""

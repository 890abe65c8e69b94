"""The tables of architectures and products: loaded, checked and typed."""

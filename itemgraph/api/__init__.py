"""The jobs put together, and results that save and show themselves."""

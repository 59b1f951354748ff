"""The fit of rows that stay where Dask keeps them. The ordinary engine works on each chunk."""

"""The fit of rows that stay where Dask keeps them. Each chunk is worked on by the ordinary engine."""

"""Statistics of Dask collections, as task graphs. Dask is imported only once one is passed."""

"""Array libraries, devices and streams: where data is, and where work on it runs."""

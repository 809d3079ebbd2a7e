"""The process that wakes sessions and serves the console. Only this package imports DBOS."""

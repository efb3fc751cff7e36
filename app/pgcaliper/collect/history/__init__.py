"""Reading the history that a site already keeps: Prometheus and sar."""

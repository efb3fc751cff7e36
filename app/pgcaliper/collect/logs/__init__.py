"""Reading the logs of PostgreSQL, PgBouncer and the kernel, and error messages, into counts and times."""

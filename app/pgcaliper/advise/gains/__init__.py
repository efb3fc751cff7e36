"""What huge pages, a new pooler and work_mem are expected to gain. docs/gains.md has the method and its record."""

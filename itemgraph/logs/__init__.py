"""Click logs: layouts, reading, filters and categories."""

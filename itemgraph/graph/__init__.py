"""The item graph: building, statistics, saving and export."""

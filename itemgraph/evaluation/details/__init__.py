"""What lies behind an audit's means, at a size that does not grow with the log. Start at `gathering.py`."""

"""The second section: whether the engines trap readers, or only push what is popular."""

"""Metrics, references, next-click accuracy and tuning."""

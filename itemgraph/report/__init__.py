"""Figures, templates and writers. Everything here takes plain result data."""

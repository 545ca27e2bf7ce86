"""What every other package leans on: errors, options, workers, progress and safe writing."""

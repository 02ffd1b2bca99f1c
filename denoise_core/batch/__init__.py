"""From files and patterns to jobs, run here or on a farm."""

"""Planning, scheduling and writing the jobs of `earmask enhance`."""

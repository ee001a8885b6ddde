"""What `earmask bench` measures, and how."""

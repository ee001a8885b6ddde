"""Training jobs. Only this package imports Lightning and Hydra."""

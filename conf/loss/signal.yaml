# Judges the resynthesised sound, not the mask.
defaults:
  - squared_error
  - _self_

squared_error: 0
signal_error: 0.03
spectrum_error: 5
envelope_error: 1.5

# @package _global_
# The band network with no look-ahead beyond its 20 ms frame.
defaults:
  - default
  - _self_

network: {step_frames: 1, lookahead_steps: [0, 0, 0, 0]}
resynthesis: {span_samples: 320}

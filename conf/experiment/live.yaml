# @package _global_
# The band network with no look-ahead beyond its 20 ms frame.
defaults:
  - default
  - _self_

network: {width: 32, step_frames: 1, lookahead_steps: [0, 0, 0, 0]}
data: {clip_s: 3}
trainer: {max_epochs: 11}
resynthesis: {span_samples: 320}

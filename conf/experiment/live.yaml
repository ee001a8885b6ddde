# @package _global_
# The band network with no look-ahead beyond its 20 ms frame.
defaults:
  - default
  - _self_

network: {step_frames: 1, lookahead_steps: [0, 0, 0, 0]}
data: {batch_size: 32, clip_s: 3}
optimizer: {lr: 0.004, warm_up: 0.02}
trainer: {max_epochs: 6}
resynthesis: {span_samples: 320}

# @package _global_
# The band network with no look-ahead: it waits only for each 10 ms hop to arrive.
defaults:
  - default
  - _self_
  - override /resynthesis: low_delay

features: {forecast_samples: 80}
network: {step_frames: 1, lookahead_steps: [0, 0, 0, 0]}
data: {batch_size: 6, clip_s: 4}

# @package _global_
# The band network for files.
defaults:
  - override /mixing: scenes
  - override /features: spectral
  - override /network: band
  - override /resynthesis: phase_aware
  - override /target: irm
  - override /loss: signal
  - override /optimizer: muon

target: {threshold: 0.3} # where these gains best match the IBM
data: {batch_size: 5, clip_s: 4.5, valid_mixtures: 96}
trainer: {max_epochs: 32, steps_per_epoch: 800, select_by: loss, gradient_clip_val: 1, log_every_n_steps: 50}

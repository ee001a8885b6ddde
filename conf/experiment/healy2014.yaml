# @package _global_
# The paper's features, network, target and optimiser, for talkers and noises that it never heard.
defaults:
  - override /mixing: varied

features: {normalisation: recent}
mixing:
  snr_db: [[-8, 3], [-7, 7], [-7, 7], [-5, 10], [5, 30]]
target: {lc_db: -5}
data: {batch_size: 32, clip_s: 4, valid_mixtures: 256}
trainer: {max_epochs: 20, steps_per_epoch: 1000, select_by: stoi, log_every_n_steps: 100}

# @package _global_
# The paper's features, network, target and optimiser, for talkers and noises that it never heard.
defaults:
  - override /mixing: varied

features: {normalisation: recent}
resynthesis: {span_samples: 512} # the same scores as the whole 2048, at a third of the cost
target: {lc_db: -5, gain_exponent: 0.6, remove_lag: true}
network: {dropout: 0.05}
optimizer: {cool_down: 0.4}
mixing:
  turn_share: 0.1
  bang_share: 0.06
  voice_share: 0.04
  snr_db: [[-7, 7], [-7, 7], [-7, 7], [-7, 7], [-7, 7], [5, 30]]
  clean_share: 0.01
  noise_only_share: 0.01
  speech: {equaliser_db: 6, room_share: 0.08}
data: {batch_size: 3, shuffle_steps: 25, clip_s: 4, valid_mixtures: 96}
trainer: {max_epochs: 15, steps_per_epoch: 1000, select_by: loss, log_every_n_steps: 50}

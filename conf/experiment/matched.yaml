# @package _global_
# The paper's own setting: known talkers, one looped 10 s noise, one SNR and its criterion.
snr_db: -5

data:
  unseen_talkers: false
  looped_noise: speech_shaped # or babble, or recorded
  valid_snr_db: ${snr_db}
  valid_mixtures: 96
  clip_s: 6
  batch_size: 8
  shuffle_steps: 8
mixing:
  snr_db: ${snr_db}
  clean_share: 0
  noise_only_share: 0
target:
  lc_db: ${paper_criterion_db:${snr_db}}
  threshold: 0.3 # HIT−FA is highest near the share of ones in the IBM, not at 0.5
network: {dropout: 0.05}
optimizer: {lr: 0.003, cool_down: 0.4, early_epochs: 1}
trainer: {max_epochs: 8, steps_per_epoch: 500, log_every_n_steps: 50}

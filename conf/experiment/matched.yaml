# @package _global_
# The paper's own setting: known talkers, one looped 10 s noise, one SNR and its criterion.
snr_db: -5

data:
  unseen_talkers: false
  looped_noise: speech_shaped # or babble, or recorded
  valid_snr_db: ${snr_db}
  valid_mixtures: 256
mixing:
  snr_db: ${snr_db}
  clean_share: 0
  noise_only_share: 0
target:
  lc_db: ${paper_criterion_db:${snr_db}}
trainer: {max_epochs: 20, steps_per_epoch: 400, log_every_n_steps: 50}

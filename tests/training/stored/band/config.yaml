seed: 0
run_dir: /runs/band
resume: false
init: null
data:
  speech: null
  noise: null
  noisy: null
  rooms: null
  valid_speech: null
  valid_noise: null
  valid_noisy: null
  talkers: null
  unseen_talkers: true
  looped_noise: null
  valid_share: 0.1
  valid_snr_db:
  - -5
  - 0
  - 5
  valid_mixtures: 4
  clip_s: 1
  batch_size: 2
  shuffle_steps: 2
  workers: auto
  cache_dir: /cache/earmask
mixing:
  snr_db:
  - - -8
    - 3
  - - -7
    - 7
  - - -7
    - 7
  - - -5
    - 10
  - - 5
    - 30
  noise_kinds:
    recorded: 52
    babble: 24
    speech_shaped: 2
    coloured: 6
    engine: 7
    music: 4
    clatter: 5
  babble_talkers:
  - 4
  - 20
  babble_spread_db: 4
  second_noise_share: 0.3
  clean_share: 0.02
  noise_only_share: 0.02
  paired_share: 0.5
  band_limited_share: 0.08
  level_dbfs:
  - -36
  - -16
  balance: 0.5
  talker_weights: {}
  class_weights: {}
  speech:
    share: 0.85
    speed: 0.15
    equaliser_db: 10
    drift_db: 6
    room_share: 0.15
  noise:
    share: 0.9
    speed: 0.3
    equaliser_db: 16
    drift_db: 14
    room_share: 0.25
features:
  name: spectral
  window_frames: 300
network:
  name: band
  width: 2
  mixer_units: 4
  step_frames: 2
  lookahead_steps:
  - 1
resynthesis:
  span_samples: 512
  tapered: true
  sharpness: 3
target:
  name: irm
  lc_db: -10
  threshold: 0.2
  gain_exponent: 1
  remove_lag: false
loss:
  squared_error: 0
  cross_entropy: 0
  lwhf: 0
  signal_error: 0.03
  spectrum_error: 5
  envelope_error: 1.5
optimizer:
  name: muon
  lr: 0.0025
  weight_decay: 0.05
  warm_up: 0.005
  cool_down: 0.7
trainer:
  max_epochs: null
  max_steps: 4
  max_time: null
  patience_epochs: null
  steps_per_epoch: 4
  select_by: loss
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32
  gradient_clip_val: 1
  log_every_n_steps: 50
overrides:
- data.clip_s=1
- data.batch_size=2
- data.shuffle_steps=2
- data.valid_mixtures=4
- trainer.steps_per_epoch=4
- trainer.max_steps=4
- trainer.precision=32
- trainer.accelerator=cpu
- experiment=default
- network.width=2
- network.mixer_units=4
- network.lookahead_steps=[1]

seed: 0
run_dir: /runs/dnn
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
    - 5
  - - -8
    - 5
  - - -5
    - 10
  - - 5
    - 30
  noise_kinds:
    recorded: 6
    babble: 1
    speech_shaped: 1
    coloured: 0
    engine: 0
    music: 0
    clatter: 0
  babble_talkers:
  - 8
  - 8
  babble_spread_db: 0
  second_noise_share: 0
  clean_share: 0.02
  noise_only_share: 0.02
  paired_share: 0.5
  band_limited_share: 0
  level_dbfs:
  - -36
  - -16
  balance: 0.5
  talker_weights: {}
  class_weights: {}
  speech:
    share: 1
    speed: 0
    equaliser_db: 0
    drift_db: 0
    room_share: 0
  noise:
    share: 1
    speed: 0
    equaliser_db: 0
    drift_db: 0
    room_share: 0
features:
  name: paper
  normalisation: training
  window_frames: 300
network:
  name: dnn
  hidden_units: 4
  hidden_layers: 1
  dropout: 0.2
resynthesis:
  span_samples: 2048
  tapered: false
  sharpness: 1
target:
  name: ibm
  lc_db: -10
  threshold: 0.5
  gain_exponent: 1
  remove_lag: false
loss:
  squared_error: 1
  cross_entropy: 0
  lwhf: 0
  signal_error: 0
  spectrum_error: 0
  envelope_error: 0
optimizer:
  name: adagrad_momentum
  lr: 0.0015
  momentum: 0.9
  early_momentum: 0.5
  early_epochs: 5
  cool_down: 0
trainer:
  max_epochs: null
  max_steps: 4
  max_time: null
  patience_epochs: null
  steps_per_epoch: 4
  select_by: hit_fa
  accelerator: cpu
  devices: 1
  num_nodes: 1
  precision: 32
  gradient_clip_val: null
  log_every_n_steps: 10
overrides:
- data.clip_s=1
- data.batch_size=2
- data.shuffle_steps=2
- data.valid_mixtures=4
- trainer.steps_per_epoch=4
- trainer.max_steps=4
- trainer.precision=32
- trainer.accelerator=cpu
- network.hidden_units=4
- network.hidden_layers=1

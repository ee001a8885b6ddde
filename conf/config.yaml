# The paper's system. docs/training.md describes every setting.
defaults:
  - _self_
  - data: folders
  - mixing: plain
  - features: paper
  - network: dnn
  - resynthesis: paper
  - target: ibm
  - loss: squared_error
  - optimizer: adagrad_momentum
  - trainer: default
  - experiment: null

seed: 0
run_dir: null # runs/<date and time>
resume: null
init: null

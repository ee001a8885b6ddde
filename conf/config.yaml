# The paper's system. Each setting's default stands in the dataclasses of `earmask.training.config`,
# and `earmask train --show` prints them all. Besides the files here, every registered part and
# every term of a loss is an option of its group.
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

name: adagrad_momentum
lr: 0.0015
momentum: 0.9
early_momentum: 0.5
early_epochs: 5
cool_down: 0 # the share of the budget over which the rate falls to zero

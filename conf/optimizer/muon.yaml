name: muon
lr: 0.0025
weight_decay: 0.05
warm_up: 0.005
cool_down: 0.7

name: muon
lr: 0.003
weight_decay: 0.05
warm_up: 0.02
cool_down: 0.7

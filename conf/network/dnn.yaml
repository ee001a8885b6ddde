name: dnn
hidden_units: 1024
hidden_layers: 3
dropout: 0.2

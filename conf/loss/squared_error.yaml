# A loss is a weighted sum of these terms. This one is the paper's.
squared_error: 1
cross_entropy: 0
lwhf: 0
signal_error: 0
spectrum_error: 0
envelope_error: 0

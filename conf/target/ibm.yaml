# The ideal binary mask.
name: ibm
lc_db: -10
threshold: 0.5 # the binary mask is 1 where the output exceeds this
gain_exponent: 1 # the soft gain is the output to this power
remove_lag: false # advance each band's gain by its filter's delay; adds 10 ms of latency

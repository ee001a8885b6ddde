# The ideal ratio mask.
name: irm
lc_db: -10
threshold: 0.3 # the ratio mask of a unit at the criterion
gain_exponent: 1
remove_lag: false

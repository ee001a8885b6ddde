# The ideal ratio mask.
name: irm
threshold: 0.3 # the ratio mask of a unit at the criterion

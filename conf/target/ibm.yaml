# The ideal binary mask.
name: ibm

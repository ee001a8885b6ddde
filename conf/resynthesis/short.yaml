# Gains on short, tapered spans, which cost less and wait less.
name: gains
span_samples: 512
tapered: true
sharpness: 3

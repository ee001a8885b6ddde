span_samples: 512
tapered: true
sharpness: 3

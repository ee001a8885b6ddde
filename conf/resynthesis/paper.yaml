span_samples: 2048
tapered: false
sharpness: 1

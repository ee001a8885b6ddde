name: band
width: 48
mixer_units: 128
step_frames: 2
lookahead_steps: [1, 2, 4, 8]

name: band
width: 64
mixer_units: 128
step_frames: 2
lookahead_steps: [1, 2, 4, 8, 2, 4]

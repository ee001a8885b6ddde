name: spectral
window_frames: 300

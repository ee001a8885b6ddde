name: paper
normalisation: training # or recent
window_frames: 300

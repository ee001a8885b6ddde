"""The time-frequency grid of Healy et al. (2014).

Frame t covers samples 160·(t − 1) to 160·(t + 1) − 1, so N samples make ⌊N / 160⌋ frames. A *band*
is one gammatone filter; a *channel* is always an audio channel.
"""

SAMPLE_RATE = 16_000
HOP_SAMPLES = 160
FRAME_SAMPLES = 2 * HOP_SAMPLES
FRAME_RATE = SAMPLE_RATE // HOP_SAMPLES
BANDS = 64
LOW_HZ = 50.0
HIGH_HZ = 8000.0

# Varied mixtures, in scenes as they occur: other sounds of the voice, turns, bangs, pauses and rumble.
snr_db: [[-8, 3], [-7, 7], [-7, 7], [-5, 10], [5, 30]]
noise_kinds: {recorded: 52, babble: 24, speech_shaped: 2, coloured: 6, engine: 7, music: 4, clatter: 5}
babble_talkers: [4, 20]
babble_spread_db: 4
second_noise_share: 0.3
band_limited_share: 0.08
speech: {share: 0.85, speed: 0.15, equaliser_db: 10, drift_db: 6, room_share: 0.15}
noise: {share: 0.9, speed: 0.3, equaliser_db: 16, drift_db: 14, room_share: 0.25}
noise_only_share: 0.06
voice_share: 0.2
turn_share: 0.1
bang_share: 0.06
pause_share: 0.08
rumble_share: 0.15

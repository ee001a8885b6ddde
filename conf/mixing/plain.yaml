# Speech and noise as they were recorded.
snr_db: [[-8, 5], [-8, 5], [-5, 10], [5, 30]] # one entry is drawn: a value, or a [low, high] range
noise_kinds: {recorded: 6, babble: 1, speech_shaped: 1, coloured: 0, engine: 0, music: 0, clatter: 0}
babble_talkers: [8, 8]
babble_spread_db: 0
second_noise_share: 0
clean_share: 0.02
noise_only_share: 0.02
paired_share: 0.5
band_limited_share: 0
level_dbfs: [-36, -16]
balance: 0.5
talker_weights: {}
class_weights: {}
speech: {share: 1, speed: 0, equaliser_db: 0, drift_db: 0, room_share: 0}
noise: {share: 1, speed: 0, equaliser_db: 0, drift_db: 0, room_share: 0}

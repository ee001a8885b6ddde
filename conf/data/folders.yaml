# A source is a folder, a file, a CSV or TSV list, or librispeech:<subset>.
speech: null # the bundled corpus
noise: null # generated noises only
noisy: null # noisy twins of the speech files
rooms: null # impulse responses; simulated if there are none
valid_speech: null # held out from the above if not given
valid_noise: null
valid_noisy: null

talkers: null # a list, to use only these
unseen_talkers: true # validate on other talkers, rather than on other files
looped_noise: null # a noise kind: 10 s of it serve for both training and validation
valid_share: 0.1
valid_snr_db: [-5, 0, 5]
valid_mixtures: 64

clip_s: 2.56
batch_size: 4 # mixtures a step on each device
shuffle_steps: 16 # the DNN's steps pool this many batches, and share out their frames
workers: auto
cache_dir: ${oc.env:XDG_CACHE_HOME,"~/.cache"}/earmask

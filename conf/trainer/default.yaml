# The job ends at the first limit reached. One given on the command line replaces those here.
max_epochs: 20
max_steps: null
max_time: null # seconds, or [[DD:]HH:]MM:SS
patience_epochs: null # stop after this many without a new best
steps_per_epoch: 96 # an epoch ends with a validation and a checkpoint
select_by: hit_fa

# The rest go to Lightning's Trainer, and +trainer.<argument> adds others.
accelerator: auto
devices: 1
num_nodes: 1
precision: auto
gradient_clip_val: null
log_every_n_steps: 10

# LWHF alone trains badly; cross_entropy=0 gives that pure form.
defaults:
  - squared_error
  - _self_

squared_error: 0
cross_entropy: 1
lwhf: 300

defaults:
  - squared_error
  - _self_

squared_error: 0
cross_entropy: 1

defaults:
  - squared_error
  - _self_

squared_error: 0
cross_entropy: 1
loud_cross_entropy: 1
lwhf: 100

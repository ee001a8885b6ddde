# The paper's zero-phase gammatone filters.
name: gains

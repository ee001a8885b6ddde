"""The `earmask` command: one thin file a subcommand."""

INTERRUPTED_STATUS = 130

"""The `earmask` command: one thin file a subcommand."""

"""The `soft-locomotion` command, one module a subcommand."""

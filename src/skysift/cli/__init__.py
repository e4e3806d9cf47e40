"""The `skysift` command: one file per subcommand, each importing its work only when run."""

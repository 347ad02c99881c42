"""The subcommands of the `jitsrc` program, one to a file. Nothing here imports gdb."""

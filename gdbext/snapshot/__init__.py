"""Snapshots of a thread in libunwindstack's offline layout. Nothing here imports gdb."""

"""Drives the target. With commands/, all that imports gdb."""

"""Runs the native search inside gdb."""

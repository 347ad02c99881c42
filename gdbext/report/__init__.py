"""Turns results into text, JSON and HTML. Nothing here imports gdb."""

"""Stops on entry to JIT functions, by name."""

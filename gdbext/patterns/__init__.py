"""patterns.conf and its reader."""

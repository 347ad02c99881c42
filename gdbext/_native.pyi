"""The C core. One section to each file of native/python/."""

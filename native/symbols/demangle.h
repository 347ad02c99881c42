/* C++ and Rust names as their authors wrote them. */
#ifndef JITSRC_SYMBOLS_DEMANGLE_H
#define JITSRC_SYMBOLS_DEMANGLE_H

/* A string for the caller to free, or NULL if `name` is not mangled. */
char *demangle(const char *name);

#endif

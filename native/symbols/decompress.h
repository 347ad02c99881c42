/* The compression formats that ELF files use. */
#ifndef JITSRC_SYMBOLS_DECOMPRESS_H
#define JITSRC_SYMBOLS_DECOMPRESS_H

#include <stddef.h>
#include <stdint.h>

enum { DECOMPRESS_LIMIT = 1 << 29 };

/* Each returns a block for the caller to free, or NULL if the input is broken or too large. */

/* `format` is the ch_type of a compressed section, and `size` its ch_size. */
uint8_t *decompress_section(uint32_t format, const uint8_t *input, size_t input_size,
                            uint64_t size);
uint8_t *decompress_xz(const uint8_t *input, size_t input_size, size_t *size);

#endif

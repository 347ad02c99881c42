#include "trace/syscallbuf.h"

enum { RECORD_HEADER_SIZE = 16, FLAG_REPLAY_ASSIST = 2 };

bool flush_next_call(const struct flush *flush, struct stream *data, struct buffered_call *call) {
  uint64_t offset = call->span.end ? call->span.end : flush->header_size;
  uint8_t header[RECORD_HEADER_SIZE];
  if (offset + sizeof header > flush->size) return false;
  if (!stream_seek(data, flush->position + offset) || !stream_read(data, header, sizeof header) ||
      little_endian(header + 12, 4) < sizeof header) {
    data->damaged = true;
    return false;
  }
  uint64_t size = little_endian(header + 12, 4);
  int32_t number = (int32_t)little_endian(header + 8, 2);
  if (!call->call || call->call->numbers[flush->arch] != number)
    call->call = system_call_find(flush->arch, number);
  call->result = (int64_t)little_endian(header, 8);
  call->span = span_of(offset, (size + 7) & ~7ULL);
  call->has_output = size > sizeof header;
  call->assisted = header[10] & FLAG_REPLAY_ASSIST;
  return true;
}

/* The system calls in a log, and which file each descriptor was when they were made. */
#ifndef JITSRC_RECORD_CALLS_H
#define JITSRC_RECORD_CALLS_H

#include "record/past.h"
#include "trace/syscalls.h"

/* A file as the end of the log shows it. */
struct file_name {
  uint64_t identity; /* Equal for one file; 0 if it is not known. */
  const char *path;
};

struct final_map {
  struct span span;
  uint64_t offset;
  bool shared, is_code;
  struct file_name file;
};

struct final_descriptor {
  int32_t fd;
  struct file_name file;
};

/* The process at the end of the log, as far as its files go. */
struct final_state {
  const struct final_map *maps;
  const struct final_descriptor *descriptors;
  size_t map_count, descriptor_count;
};

/* One opening of a file, which several descriptors may share. */
struct opening {
  uint64_t identity;
  char *path; /* NULL if it is not known. */
};

struct call {
  size_t position;
  const struct system_call *call;
  uint64_t arguments[6];
  int64_t result;
  size_t opening;     /* That it made or mapped, plus one; or 0. */
  struct span mapped; /* By mmap or shmat. */
  uint64_t offset;    /* Of that, in its file. */
};

struct held_descriptor {
  int32_t fd;
  size_t opening;
};

/* A zeroed one is empty. */
struct calls {
  VECTOR(struct call) all; /* Latest first. */
  VECTOR(struct opening) openings;
  VECTOR(struct held_descriptor) descriptors; /* As the log begins. */
};

enum trace_arch calls_arch(const struct arch *arch);

/* `past` must not have its model yet. False if memory runs out. */
bool calls_find(struct calls *calls, const struct log *log, struct past *past,
                const struct final_state *final);
void calls_deinit(struct calls *calls);

#endif

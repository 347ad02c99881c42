#include "rr/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

enum { POLL_MILLISECONDS = 20, READ_SIZE = 1 << 16, PRINT_SIZE = 96 };

void link_deinit(struct link *link) {
  vector_deinit(&link->outgoing);
  vector_deinit(&link->incoming);
}

void link_print(struct link *link, const char *format, ...) {
  link->broken |= !vector_reserve(&link->outgoing, link->outgoing.count + PRINT_SIZE);
  if (link->broken) return;
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(link->outgoing.items + link->outgoing.count, PRINT_SIZE, format, arguments);
  va_end(arguments);
  link->broken = size < 0 || size >= PRINT_SIZE;
  if (!link->broken) link->outgoing.count += size;
}

void link_hex(struct link *link, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) link_print(link, "%02x", ((const uint8_t *)bytes)[i]);
}

void link_begin(struct link *link) {
  link_print(link, "$");
  link->packet_start = link->outgoing.count;
}

void link_end(struct link *link) {
  uint8_t sum = 0;
  for (size_t i = link->packet_start; i < link->outgoing.count; i++) sum += link->outgoing.items[i];
  link_print(link, "#%02x", sum);
}

static bool try_again(void) { return errno == EINTR || errno == EAGAIN; }

static void send_all(struct link *link, const char *bytes, size_t size) {
  while (size && !link->broken) {
    ssize_t sent = send(link->socket, bytes, size, MSG_NOSIGNAL);
    link->broken = sent < 0 && !try_again();
    if (sent > 0) bytes += sent, size -= sent;
  }
}

static void await_input(struct link *link, struct interruption *interruption) {
  struct pollfd readable = {link->socket, POLLIN, 0};
  for (unsigned waited = POLL_MILLISECONDS; poll(&readable, 1, POLL_MILLISECONDS) <= 0;
       waited += POLL_MILLISECONDS) {
    interruption->cancelled |= target_cancelled(interruption->target);
    bool late = interruption->milliseconds && waited >= interruption->milliseconds;
    if (interruption->sent || interruption->forbidden || !(interruption->cancelled || late))
      continue;
    interruption->sent = true;
    send_all(link, "\3", 1);
  }
}

static void receive(struct link *link, struct interruption *interruption) {
  /* rr holds a second reply back until the first is acknowledged, which by default takes 40 ms. */
  setsockopt(link->socket, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
  if (interruption) await_input(link, interruption);
  link->broken |= !vector_reserve(&link->incoming, link->incoming.count + READ_SIZE);
  if (link->broken) return;
  ssize_t got = recv(link->socket, link->incoming.items + link->incoming.count, READ_SIZE, 0);
  if (got > 0) link->incoming.count += got;
  link->broken = got == 0 || (got < 0 && !try_again());
}

static const char *next_packet(struct link *link, struct interruption *interruption) {
  send_all(link, link->outgoing.items, link->outgoing.count);
  link->outgoing.count = 0;
  if (link->consumed == link->incoming.count) link->consumed = link->incoming.count = 0;
  while (!link->broken) {
    size_t left = link->incoming.count - link->consumed;
    char *rest = left ? link->incoming.items + link->consumed : NULL;
    char *start = left ? memchr(rest, '$', left) : NULL;
    char *end = start ? memchr(start, '#', rest + left - start) : NULL;
    if (end && end + 3 <= rest + left) {
      link->consumed += end + 3 - rest;
      *end = '\0';
      return start + 1;
    }
    receive(link, interruption);
  }
  return NULL;
}

bool link_drain(struct link *link) {
  for (; link->unread; link->unread--) next_packet(link, NULL);
  return !link->broken;
}

const char *link_reply(struct link *link, struct interruption *interruption) {
  return link_drain(link) ? next_packet(link, interruption) : NULL;
}

static int hex_digit(char c) {
  return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

size_t link_unhex(const char *text, void *bytes, size_t size) {
  size_t count = 0;
  for (; count < size && hex_digit(text[0]) >= 0 && hex_digit(text[1]) >= 0; text += 2)
    ((uint8_t *)bytes)[count++] = hex_digit(text[0]) * 16 + hex_digit(text[1]);
  return count;
}

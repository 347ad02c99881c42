/* The remote protocol, against a socket pair whose other end follows a script. */
#include "rr/link.h"

#include <sys/socket.h>
#include <unistd.h>

#include "check.h"
#include "rr/replay.h"

static int ours, theirs;

static void connect_pair(int type) {
  int pair[2];
  if (ours) close(ours), close(theirs);
  CHECK(!socketpair(AF_UNIX, type, 0, pair));
  ours = pair[0], theirs = pair[1];
}

static void say(const char *text, size_t size) { CHECK_EQ(write(theirs, text, size), size); }

static const char *heard(void) {
  static char text[256];
  ssize_t size = recv(theirs, text, sizeof text - 1, MSG_DONTWAIT);
  text[size < 0 ? 0 : size] = '\0';
  return text;
}

/* Replies come out the same wherever the stream is cut, and the last, unfinished, does not. */
static void test_framing(void) {
  const char stream[] = "+$OK#9a$T05#b9$#00junk$beef#92$cut#0";
  for (size_t piece = 1; piece < sizeof stream; piece++) {
    connect_pair(SOCK_SEQPACKET);
    for (const char *at = stream; *at; at += strnlen(at, piece)) say(at, strnlen(at, piece));
    shutdown(theirs, SHUT_WR);
    struct link link = {.socket = ours};
    link_queue(&link, "Hc%d", 0);
    link_ignore_reply(&link);
    link_begin(&link);
    link_hex(&link, "\xff\x01", 2);
    link_end(&link);
    CHECK_TEXT(link_reply(&link, NULL), "T05");
    CHECK_TEXT(heard(), "$Hc0#db$ff01#2d");
    CHECK_TEXT(link_reply(&link, NULL), "");
    CHECK_TEXT(link_reply(&link, NULL), "beef");
    CHECK(!link_reply(&link, NULL) && !link_drain(&link));
    link_deinit(&link);
  }

  uint8_t bytes[2];
  CHECK(link_unhex("0aff77", bytes, 2) == 2 && bytes[0] == 10 && bytes[1] == 255);
  CHECK(link_unhex("0af", bytes, 2) == 1 && !link_unhex("xx", bytes, 2));
}

static void test_peer_gone(void) {
  connect_pair(SOCK_STREAM);
  shutdown(theirs, SHUT_RDWR);
  struct link link = {.socket = ours};
  link_queue(&link, "g");
  CHECK(!link_reply(&link, &(struct interruption){.target = &(struct target){0}}));
  link_deinit(&link);
}

/* The peer answers as the user is asked for the third time whether to cancel. */
static unsigned polls;
static bool poll_user(void *cancels) {
  if (++polls == 3) say("$T02#b6", 7);
  return cancels;
}

static void test_interrupts(void) {
  for (unsigned i = 0; i < 8; i++) {
    bool cancels = i & 1, impatient = i & 2, forbidden = i & 4;
    connect_pair(SOCK_STREAM);
    polls = 0;
    struct link link = {.socket = ours};
    struct target target = {.cancelled = poll_user, .cancel_context = cancels ? &link : NULL};
    struct interruption interruption = {&target, impatient, .forbidden = forbidden};
    CHECK_TEXT(link_reply(&link, &interruption), "T02");
    CHECK_EQ(interruption.cancelled, cancels);
    CHECK_EQ(interruption.sent, (cancels || impatient) && !forbidden);
    CHECK_TEXT(heard(), interruption.sent ? "\3" : "");
    link_deinit(&link);
  }
}

/* A target whose rr has said `script`, and then hung up. */
static struct target *replay_saying(const char *script, size_t size) {
  connect_pair(SOCK_STREAM);
  say(script, size);
  shutdown(theirs, SHUT_WR);
  struct replay_description description = {.socket = ours, .pc = {1, 8, 8}};
  description.registers[0].size = 8;
  return replay_create(arch_get(ARCH_X86_64), &description);
}

static enum status step_and_read(struct target *target, struct stop *stop, uint8_t bytes[2]) {
  TRY(target->operations->step(target, FORWARD, stop));
  return memory_read(&target->memory, 0x1000, bytes, 2) == READ_OK ? STATUS_OK : STATUS_FAILED;
}

static void test_broken_replies(void) {
  const char script[] = "$T05thread:p10.2a;watch:1000;#00$3132#00$OK#00$3939#00"
                        "$07000000000000000010400000000000#00$c390#00";
  const size_t size = sizeof script - 1;
  struct stop stop;
  uint8_t bytes[2];
  for (size_t cut = 0; cut <= size; cut++) {
    struct target *target = replay_saying(script, cut);
    CHECK_EQ(step_and_read(target, &stop, bytes), cut < size ? STATUS_FAILED : STATUS_OK);
    if (cut < size - strlen("$c390#00")) CHECK(strstr(target->failure, "rr"));
    target->operations->destroy(target);
  }
  CHECK(stop.reason == STOP_WATCH && stop.thread == 42 && stop.event == 12 && stop.ticks == 99);
  CHECK(stop.registers.pc == 0x401000 && stop.registers.value[0] == 7 && bytes[0] == 0xc3);

  /* Whatever is said, each call comes back, and a failure has its cause. */
  srandom(1);
  for (int round = 0; round < 1000; round++) {
    char broken[sizeof script];
    memcpy(broken, script, size);
    for (int i = 0; i <= round % 4; i++) broken[random() % size] = "$#;.:ET*\xff"[random() % 10];
    struct target *target = replay_saying(broken, size);
    if (target->operations->step(target, round % 2, &stop) != STATUS_OK) CHECK(*target->failure);
    CHECK_EQ(target->operations->restore(target, 1, &stop), STATUS_FAILED);
    target->operations->destroy(target);
  }
}

int main(void) {
  test_framing();
  test_peer_gone();
  test_interrupts();
  test_broken_replies();
}

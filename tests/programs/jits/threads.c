/* Threads, signals and processes between the emitter and the question. */
#include "assembler.h"
#include "pages.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

static Asm shared;
static Insn branch;
static u8 *code;
static sem_t done, never;

static void *compile(void *unused) {
  for (int i = 0; i < 100; i++) tick();
  filler(&shared, 2);
  branch = EMIT(&shared, emit(&shared, op_branch(4, 0)));
  filler(&shared, 2);
  return unused;
}

static void *compile_and_idle(void *unused) {
  compile(unused);
  sem_post(&done);
  sem_wait(&never);
  return unused;
}

static void *link_branch(void *unused) {
  BIND(code, branch, 0x30);
  return unused;
}

static void on_thread(void *(*work)(void *)) {
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void install_and_ask(void) {
  code = install(&shared, code_page());
  ask(code, branch);
  ask(code, shared.list[0]);
  finish(code, &shared);
}

CASE(compiler_thread) {
  pthread_t thread;
  start(&shared, malloc(128));
  MUST(sem_init(&done, 0, 0) == 0 && sem_init(&never, 0, 0) == 0);
  MUST(pthread_create(&thread, NULL, compile_and_idle, NULL) == 0);
  sem_wait(&done);
  install_and_ask();
  sem_post(&never);
  pthread_join(thread, NULL);
}

CASE(compiler_thread_gone) {
  start(&shared, malloc(128));
  on_thread(compile);
  install_and_ask();
}

CASE(several_threads) {
  start(&shared, malloc(256));
  on_thread(compile);
  filler(&shared, 2);
  on_thread(compile);
  code = install(&shared, code_page());
  on_thread(link_branch);
  ask(code, branch);
  ask(code, shared.list[0]);
  finish(code, &shared);
}

static void ignore(int number) { unknown(number); }

CASE(signals_between) {
  static const int numbers[] = {SIGUSR1, SIGALRM, SIGSEGV, SIGINT, SIGTRAP};
  start(&shared, malloc(128));
  compile(NULL);
  for (size_t i = 0; i < COUNT(numbers); i++) {
    signal(numbers[i], ignore);
    raise(numbers[i]);
    signal(numbers[i], SIG_DFL);
  }
  install_and_ask();
}

static void compile_in_handler(int number) {
  compile(NULL);
  unknown(number);
}

CASE(emitted_in_handler) {
  start(&shared, malloc(128));
  signal(SIGUSR2, compile_in_handler);
  raise(SIGUSR2);
  install_and_ask();
}

static void unprotect(int number) {
  protect(code, PAGE, RW);
  unknown(number);
}

/* The patch faults, and runs again once the handler has made the page writable. */
CASE(store_faults_first) {
  start(&shared, malloc(128));
  compile(NULL);
  code = install(&shared, code_page());
  protect(code, PAGE, RX);
  signal(SIGSEGV, unprotect);
  link_branch(NULL);
  signal(SIGSEGV, SIG_DFL);
  ask(code, branch);
  finish(code, &shared);
}

/* The child prints the ledger, so this is the last case of its recording. */
static void go_on_in_child(void) {
  int status;
  pid_t child = fork();
  if (!child) return;
  MUST(waitpid(child, &status, 0) == child);
  _exit(status != 0);
}

CASE(forked_child) {
  go_on_in_child();
  start(&shared, malloc(128));
  compile(NULL);
  install_and_ask();
}

CASE(emitted_before_fork) {
  start(&shared, malloc(128));
  compile(NULL);
  go_on_in_child();
  for (int i = 0; i < 200; i++) tick();
  install_and_ask();
}

/* The ledger has only the parent's store, which is the wrong answer. */
CASE(overwritten_by_child) {
  start(&shared, new_view(shared_file(PAGE), 0, PAGE, RWX));
  Insn insn = EMIT(&shared, emit(&shared, op_push(1)));
  pid_t child = fork();
  if (!child) {
    start(&shared, shared.base);
    emit(&shared, op_push(2));
    _exit(0);
  }
  MUST(waitpid(child, NULL, 0) == child);
  ask(shared.base, insn);
  stop_here();
}

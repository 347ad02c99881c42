/* shuffle SEED FILE: does random things to a few pages, and keeps its own account of who last wrote
 * some of their bytes. At each mark it prints, for each of those,
 *   MARK ADDRESS VALUE WRITER MARKS-BEFORE-THE-WRITE ADDRESS-WRITTEN WRITABLE-VIEW... */
#include <stdbool.h>
#include <sys/uio.h>

#include "recorded.h"

enum { SLOTS = 8, PROBES = 2, FILES = 2, FILE_PAGES = 2, STEPS = 400 };

struct page {
  struct probe {
    const char *writer;
    int marks;
    char *through;
  } probes[PROBES];
  bool is_shared;
};

static struct slot {
  struct page *page; /* NULL while it is only reserved. */
  bool writable;
} slots[SLOTS];

static struct page pages[STEPS], file_pages[FILES][FILE_PAGES];
static int marks, page_count, files[FILES], memory;
static char *arena;

static int pick(int count) { return (int)(random() % count); }
static char *address(int slot, int probe) { return arena + slot * PAGE + probe * (PAGE - 1); }

static void wrote(struct page *page, int probe, const char *writer, char *through) {
  page->probes[probe] = (struct probe){writer, marks, through};
}

static struct page *reset(struct page *page, const char *writer) {
  for (int probe = 0; probe < PROBES; probe++) wrote(page, probe, writer, NULL);
  return page;
}

static void reserve(int slot) {
  map(address(slot, 0), PAGE, PROT_NONE, MAP_PRIVATE, -1, 0);
  slots[slot] = (struct slot){0};
}

static void map_slot(int slot) {
  bool writable = pick(2);
  int prot = writable ? RW : RX, file = pick(FILES), index = pick(FILE_PAGES), how = pick(5);
  struct page *page = how < 2 ? &file_pages[file][index] : reset(&pages[page_count++], "new");
  if (how < 2) {
    map(address(slot, 0), PAGE, prot, MAP_SHARED, files[file], index * PAGE);
    if (!page->is_shared) reset(page, file ? "file" : "new");
  } else {
    map(address(slot, 0), PAGE, prot, how == 2 ? MAP_SHARED : MAP_PRIVATE, -1, 0);
  }
  page->is_shared = how <= 2;
  slots[slot] = (struct slot){page, writable};
}

static void protect(int first) {
  int count = 1 + pick(SLOTS - first);
  bool writable = pick(2);
  CHECK(mprotect(address(first, 0), count * PAGE, writable ? RW : RX) == 0);
  for (int slot = first; slot < first + count; slot++) slots[slot].writable = writable;
}

static void move(int from, int to) {
  if (from == to) return;
  CHECK(mremap(address(from, 0), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, address(to, 0)) ==
        address(to, 0));
  slots[to] = slots[from];
  reserve(from);
}

static void write_file(void) {
  int file = pick(FILES), index = pick(FILE_PAGES), probe = pick(PROBES);
  struct page *page = &file_pages[file][index];
  if (!page->is_shared) return;
  CHECK(pwrite(files[file], "x", 1, index * PAGE + probe * (PAGE - 1)) == 1);
  wrote(page, probe, "pwrite64", NULL);
}

static void write_slot(const struct slot *slot, int probe, char *target) {
  struct iovec local = {"y", 1}, remote = {target, 1};
  int how = pick(8);
  if (how == 0 && !slot->page->is_shared) {
    CHECK(pwrite(memory, "z", 1, (off_t)(uintptr_t)target) == 1);
    wrote(slot->page, probe, "pwrite64", target);
  } else if (how == 1) {
    CHECK(madvise(target - probe * (PAGE - 1), PAGE, MADV_DONTNEED) == 0);
    if (!slot->page->is_shared) reset(slot->page, "madvise");
  } else if (!slot->writable) {
    return;
  } else if (how == 2) {
    read_into(target);
    wrote(slot->page, probe, "read", target);
  } else if (how == 3) {
    CHECK(process_vm_writev(getpid(), &local, 1, &remote, 1, 0) == 1);
    wrote(slot->page, probe, "process_vm_writev", target);
  } else {
    *target = (char)pick(3);
    wrote(slot->page, probe, "store", target);
  }
}

static void report(void) {
  mark();
  for (int slot = 0; slot < SLOTS; slot++) {
    for (int i = 0; slots[slot].page && i < PROBES; i++) {
      const struct probe *probe = &slots[slot].page->probes[i];
      printf("%d %zu %d %s %d %zu", marks, (size_t)address(slot, i), *address(slot, i),
             probe->writer, probe->marks, (size_t)probe->through);
      for (int other = 0; other < SLOTS; other++)
        if (slots[other].page == slots[slot].page && slots[other].writable)
          printf(" %zu", (size_t)address(other, i));
      printf("\n");
    }
  }
  marks++;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  srandom(atoi(argv[1]));
  memory = open("/proc/self/mem", O_RDWR);
  files[0] = memfd_create("code", 0);
  files[1] = open(argv[2], O_RDWR | O_CREAT, 0600);
  for (int file = 0; file < FILES; file++) CHECK(ftruncate(files[file], FILE_PAGES * PAGE) == 0);
  arena = map(NULL, SLOTS * PAGE, PROT_NONE, MAP_PRIVATE, -1, 0);
  report();
  for (int step = 0; step < STEPS; step++) {
    int slot = pick(SLOTS), probe = pick(PROBES), what = pick(16);
    if (!slots[slot].page || what == 0)
      map_slot(slot);
    else if (what <= 3)
      protect(slot);
    else if (what == 4)
      move(slot, pick(SLOTS));
    else if (what == 5)
      write_file();
    else
      write_slot(&slots[slot], probe, address(slot, probe));
    if (pick(5) == 0) report();
  }
  report();
}

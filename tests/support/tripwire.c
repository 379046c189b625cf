/* Preloaded into every program of a run, it logs each call that changes a file, and stops at a chosen one.
 *
 * All goes through files in the folder FOLDER:
 *   armed    while it is there, calls are added to `log`. It holds "N TEXT": stop at the Nth whose line has TEXT.
 *   tripped  is made at that call, which then waits until `go` is there.
 *   full     while it is there, whatever would take room fails with ENOSPC.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int own_open(const char *path, int flags) { return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666); }
static int is_there(const char *path) { return syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0; }

/* Returns the file's length after the line, in one step for all processes. */
static long append(const char *path, const char *line) {
  int file = own_open(path, O_WRONLY | O_APPEND | O_CREAT);
  syscall(SYS_write, file, line, strlen(line));
  long length = lseek(file, 0, SEEK_CUR);
  close(file);
  return length;
}

static int fails(const char *call, int folder, const char *name, int takes_room) {
  char order[256] = "", path[2048] = "", link[64], line[4200], *text;
  int before = errno, armed = own_open(FOLDER "/armed", O_RDONLY);
  if (armed < 0) return errno = before, 0;
  if (read(armed, order, sizeof order - 1) < 0) order[0] = 0;
  close(armed);
  snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", folder);
  if (name[0] != '/' && readlink(link, path, sizeof path - 1) < 0) path[0] = 0;
  snprintf(line, sizeof line, "%s %s%s%.2000s\n", call, path, path[0] && name[0] ? "/" : "", name);
  const char *where = strchr(line, ' ') + 1;
  if (where[0] != '/' || !strncmp(where, "/dev/", 5) || !strncmp(where, "/proc/", 6) || !strncmp(where, "/run/", 5))
    return errno = before, 0;
  append(FOLDER "/log", line);
  long chosen = strtol(order, &text, 10);
  if (chosen && strstr(line, text + 1) && append(FOLDER "/count", ".") == chosen) {
    append(FOLDER "/tripped", line);
    while (!is_there(FOLDER "/go")) usleep(10000);
  }
  if (takes_room && is_there(FOLDER "/full")) return errno = ENOSPC, 1;
  return errno = before, 0;
}

#define PASS(name, ...) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(__VA_ARGS__)
#define MODE(flags) ({ va_list rest; va_start(rest, flags); int mode = va_arg(rest, int); va_end(rest); mode; })
#define CREATES(folder) (flags & O_CREAT && fails("create", folder, path, faccessat(folder, path, F_OK, 0) != 0))

int open(const char *path, int flags, ...) { return CREATES(AT_FDCWD) ? -1 : PASS(open, path, flags, MODE(flags)); }
int open64(const char *path, int flags, ...) { return CREATES(AT_FDCWD) ? -1 : PASS(open64, path, flags, MODE(flags)); }
ssize_t write(int file, const void *data, size_t size) { return fails("write", file, "", 1) ? -1 : PASS(write, file, data, size); }
int mkdir(const char *path, mode_t mode) { return fails("mkdir", AT_FDCWD, path, !is_there(path)) ? -1 : PASS(mkdir, path, mode); }
int symlink(const char *text, const char *path) { return fails("link", AT_FDCWD, path, 1) ? -1 : PASS(symlink, text, path); }
int rename(const char *from, const char *to) { return fails("rename", AT_FDCWD, to, 0) ? -1 : PASS(rename, from, to); }
int unlink(const char *path) { return fails("remove", AT_FDCWD, path, 0) ? -1 : PASS(unlink, path); }
int unlinkat(int folder, const char *path, int flags) { return fails("remove", folder, path, 0) ? -1 : PASS(unlinkat, folder, path, flags); }

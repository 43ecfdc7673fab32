/* For LD_PRELOAD. It counts the calls that change something below the folder FAULT_FOLDER. At the one
   numbered FAULT_AT, FAULT=kill sends SIGKILL, and with FAULT=full that call and all later ones that need
   room fail. A write is cut in half first. At a normal exit the count goes to the file FAULT_COUNT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int calls;

static int is_watched(int descriptor, const char* name) {
  char link[40], path[PATH_MAX] = {0};
  const char* folder = getenv("FAULT_FOLDER");
  if (name[0] != '/') {
    if (descriptor == AT_FDCWD)
      strcpy(link, "/proc/self/cwd");
    else
      sprintf(link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0) return 0;
    name = path;
  }
  return strncmp(name, folder, strlen(folder)) == 0;
}

static int fails(int descriptor, const char* name) {
  if (!is_watched(descriptor, name) || ++calls < atoi(getenv("FAULT_AT"))) return 0;
  if (strcmp(getenv("FAULT"), "kill") == 0) raise(SIGKILL);
  errno = ENOSPC;
  return 1;
}

__attribute__((destructor)) static void report(void) {
  FILE* file = calls > 0 ? fopen(getenv("FAULT_COUNT"), "w") : NULL;
  if (file == NULL) return;
  fprintf(file, "%d", calls);
  fclose(file);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return flags & O_CREAT && fails(AT_FDCWD, path) ? -1 : REAL(open)(path, flags, mode);
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
  if (is_watched(descriptor, "") && calls + 1 == atoi(getenv("FAULT_AT")))
    REAL(write)(descriptor, bytes, size / 2);
  return fails(descriptor, "") ? -1 : REAL(write)(descriptor, bytes, size);
}

int fsync(int descriptor) { return fails(descriptor, "") ? -1 : REAL(fsync)(descriptor); }
int mkdir(const char* path, mode_t mode) {
  return access(path, F_OK) != 0 && fails(AT_FDCWD, path) ? -1 : REAL(mkdir)(path, mode);
}
int rename(const char* from, const char* to) { return fails(AT_FDCWD, to) ? -1 : REAL(rename)(from, to); }
int link(const char* from, const char* to) { return fails(AT_FDCWD, to) ? -1 : REAL(link)(from, to); }
int symlink(const char* text, const char* to) { return fails(AT_FDCWD, to) ? -1 : REAL(symlink)(text, to); }

/* These need no room. */
int remove(const char* path) { return fails(AT_FDCWD, path), REAL(remove)(path); }
int unlinkat(int folder, const char* path, int flags) {
  return fails(folder, path), REAL(unlinkat)(folder, path, flags);
}

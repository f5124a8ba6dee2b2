// While the file $BAD_BLOCKS exists, a read of a spool segment fails with EIO if it takes in the second block.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLOCK 4096

static int is_segment(int fd) {
  char link[64], path[4096];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  ssize_t length = readlink(link, path, sizeof path);
  return length > 7 && memcmp(path + length - 7, ".spool2", 7) == 0;
}

ssize_t read(int fd, void *buffer, size_t count) {
  static ssize_t (*real)(int, void *, size_t);
  if (!real) real = dlsym(RTLD_NEXT, "read");
  if (!is_segment(fd) || access(getenv("BAD_BLOCKS"), F_OK) != 0) return real(fd, buffer, count);
  off_t start = lseek(fd, 0, SEEK_CUR);
  ssize_t length = real(fd, buffer, count);
  if (length <= 0 || start >= 2 * BLOCK || start + length <= BLOCK) return length;
  errno = EIO;
  return -1;
}

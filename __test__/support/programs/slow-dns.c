// Makes each lookup of localhost wait until the file DNS_RELEASED exists, and notes it in the file DNS_STARTED.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **result) {
  if (name && strcmp(name, "localhost") == 0) {
    close(open(getenv("DNS_STARTED"), O_CREAT | O_WRONLY, 0600));
    while (access(getenv("DNS_RELEASED"), F_OK) != 0) usleep(10000);
  }
  __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
  return real(name, service, hints, result);
}

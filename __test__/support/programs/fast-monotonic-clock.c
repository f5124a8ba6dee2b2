// Preloaded into Node on Linux. The monotonic clock runs faster, for the addon's threads too, and waits are as much shorter.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/epoll.h>
#include <time.h>

#define SPEED 4

static int (*real_clock_gettime)(clockid_t, struct timespec *);
static int (*real_epoll_pwait)(int, struct epoll_event *, int, int, const sigset_t *);

__attribute__((constructor)) static void find_real_functions(void) {
  real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
  real_epoll_pwait = dlsym(RTLD_NEXT, "epoll_pwait");
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  if (!real_clock_gettime) find_real_functions();
  int result = real_clock_gettime(clock, time);
  if (result == 0 && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE)) {
    long long nanoseconds = (long long)time->tv_nsec * SPEED;
    time->tv_sec = time->tv_sec * SPEED + nanoseconds / 1000000000;
    time->tv_nsec = nanoseconds % 1000000000;
  }
  return result;
}

// The timers of both libuv and Tokio wait here.
int epoll_pwait(int set, struct epoll_event *events, int count, int ms, const sigset_t *mask) {
  return real_epoll_pwait(set, events, count, ms > 0 ? (ms - 1) / SPEED + 1 : ms, mask);
}

int epoll_wait(int set, struct epoll_event *events, int count, int ms) { return epoll_pwait(set, events, count, ms, 0); }

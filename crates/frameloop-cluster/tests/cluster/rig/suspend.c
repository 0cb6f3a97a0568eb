// Makes the steady clock of a process leave out the nanoseconds in the file SUSPENDED, as it would a suspend of the machine.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile int64_t *suspended_ns;

__attribute__((constructor)) static void map_file(void) {
    suspended_ns = mmap(0, sizeof(int64_t), PROT_READ, MAP_SHARED, open(getenv("SUSPENDED"), O_RDONLY), 0);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int64_t left_out;
    int result;
    do {
        left_out = suspended_ns ? *suspended_ns : 0;
        result = syscall(SYS_clock_gettime, clock, time);
    } while (suspended_ns && left_out != *suspended_ns);
    if (result == 0 && clock == CLOCK_MONOTONIC) {
        int64_t ns = time->tv_sec * 1000000000LL + time->tv_nsec - left_out;
        time->tv_sec = ns / 1000000000;
        time->tv_nsec = ns % 1000000000;
    }
    return result;
}

/* Calls the exports of tests/test_heap.py, checks their results, and prints how many bytes `malloc` has handed out. */
#include <assert.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int64_t work(int64_t n);
int64_t nested(int64_t n, int64_t (*through)(int64_t (*)(int64_t), int64_t));

static pthread_barrier_t start;

static void check(int64_t n) { assert(work(n) == n * (n + 1) + n * n); }

static void *once(void *unused) {
    check(100);
    return NULL;
}

static void *often(void *offset) {
    pthread_barrier_wait(&start);
    for (int i = 0; i < 5000; i++) check(i % 300 + (intptr_t)offset);
    return NULL;
}

static void in_threads(int count, void *(*run)(void *)) {
    pthread_t threads[8];
    for (intptr_t i = 0; i < count; i++) assert(!pthread_create(&threads[i], NULL, run, (void *)i));
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static int64_t twice(int64_t (*callback)(int64_t), int64_t n) { return callback(n) + callback(n); }

static void step(const char *what) {
    if (!strcmp(what, "call")) check(10);
    if (!strcmp(what, "callback")) assert(nested(10, twice) == 2 * 210 + 55);
    if (!strcmp(what, "thread")) in_threads(1, once);
    if (!strcmp(what, "race")) in_threads(8, often);
}

/* `host WHAT A B` does WHAT A times, and then B more times. */
int main(int argc, char **argv) {
    size_t used[2];
    pthread_barrier_init(&start, NULL, 8);
    for (int round = 0; round < 2; round++) {
        for (int left = atoi(argv[2 + round]); left; left--) step(argv[1]);
        used[round] = mallinfo2().uordblks + mallinfo2().hblkhd;
    }
    printf("%zu %zu\n", used[0], used[1]);
}

/* The minimal automaton, coded directly: its state is the place in the code, and each class a table. */
#include <stdint.h>
#include <stdlib.h>

#define SIZE 100000000

int64_t opaque_i64(int64_t);
void println_i64(int64_t);

static const char word[256] = {['0' ... '9'] = 1, ['A' ... 'Z'] = 1, ['_'] = 1, ['a' ... 'z'] = 1};
static const char space[256] = {['\t'] = 1, ['\n'] = 1, ['\r'] = 1, [' '] = 1};

/* Twice the position at which it stops, plus 1 for a match. */
static int64_t addresses(const unsigned char *text, int64_t start) {
    const unsigned char *p = text + start;
    for (;;) {
        if (!word[*p]) return 2 * (p - text) + 1;
        do p++; while (word[*p]);
        if (*p != '@' || !word[*++p]) break;
        do p++; while (word[*p]);
        if (*p != '.' || !word[*++p]) break;
        do p++; while (word[*p]);
        if (!space[*p]) break;
        p++;
    }
    return 2 * (p - text);
}

static void fill(unsigned char *text) {
    uint64_t seed = 1, left = 16, turn = 0;
    for (int64_t i = 0; i < SIZE; i++) {
        seed = seed * 6364136223846793005u + 1;
        if (left) {
            text[i] = "abcdwxyzAMZ_0189"[seed >> 60];
            left--;
        } else {
            text[i] = "@. "[turn];
            left = (seed >> 60) + 1;
            turn = turn == 2 ? 0 : turn + 1;
        }
    }
    text[SIZE] = 0;
}

int main(void) {
    unsigned char *text = malloc(SIZE + 1);
    fill(text);
    for (int64_t i = 0; i < 10; i++) println_i64(addresses(text, opaque_i64(i)));
    free(text);
    return 0;
}

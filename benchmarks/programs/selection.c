#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }
static Int next_random(Int a) { return clip(a * 1103515245 + 12345); }

/* A stage owns the next one. Only the selected closure is made. */
typedef struct Stage Stage;
struct Stage { Int (*call)(const Stage *, Int); Int a, b; Stage *next; };

static Int call(const Stage *stage, Int x) { return stage->call(stage, x); }
static Int offset(const Stage *self, Int x) { return call(self->next, x + self->a); }
static Int affine(const Stage *self, Int x) { return call(self->next, clip(x * self->a + self->b)); }
static Int scramble(const Stage *self, Int x) { return call(self->next, x ^ x >> 5); }
static Int mask(const Stage *self, Int x) { return call(self->next, x) ^ self->b; }
static Int finish(const Stage *self, Int x) { return clip(x); }

static Stage *stage(Int kind, Int a, Int b, Stage *next) {
    static Int (*const calls[])(const Stage *, Int) = {offset, affine, scramble, mask};
    Stage *made = malloc(sizeof *made);
    *made = (Stage){calls[kind], a, b, next};
    return made;
}

static Stage *chain(Int length, Int plan, Int seed, Stage *next) {
    return length ? chain(length - 1, plan >> 2, next_random(seed), stage(plan & 3, seed & 1023, seed, next)) : next;
}

int main(void) {
    Int length = opaque_i64(8), hash = 0;
    Stage last = {finish};
    for (Int round = 0; round < 3000000; round++) {
        Stage *f = chain(length, round, round, &last);
        hash = clip(call(f, hash) + call(f, round));
        while (f != &last) {
            Stage *next = f->next;
            free(f);
            f = next;
        }
    }
    println_i64(hash);
    return 0;
}

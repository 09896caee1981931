#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }
static Int next_random(Int a) { return clip(a * 1103515245 + 12345); }

/* `map` and `filter` make a new list. The caller frees the old one. */
typedef struct List List;
struct List { Int head; List *tail; };
typedef Int Function(Int captured, Int x);

static List *cons(Int head, List *tail) {
    List *list = malloc(sizeof *list);
    *list = (List){head, tail};
    return list;
}

static void release(List *list) {
    while (list) {
        List *tail = list->tail;
        free(list);
        list = tail;
    }
}

static List *map(Function *f, Int captured, const List *list) {
    if (!list) return 0;
    Int y = f(captured, list->head);
    return cons(y, map(f, captured, list->tail));
}

static List *filter(Function *wanted, Int captured, const List *list) {
    if (!list) return 0;
    if (!wanted(captured, list->head)) return filter(wanted, captured, list->tail);
    return cons(list->head, filter(wanted, captured, list->tail));
}

static Int scale(Int round, Int x) { return clip(x * 3 + round); }
static Int above(Int bound, Int x) { return bound < x; }
static Int mix(Int bits, Int x) { return x ^ x >> bits; }
static Int choose(Int round, Int x) { return 0 < (x + round & 7); }
static Int shift(Int offset, Int x) { return x + offset; }

static Int process(const List *source, Int round, Int hash) {
    List *scaled = map(scale, round, source);
    List *large = filter(above, 0x4000000, scaled);
    release(scaled);
    List *mixed = map(mix, 7, large);
    release(large);
    List *chosen = filter(choose, round, mixed);
    release(mixed);
    List *shifted = map(shift, hash, chosen);
    release(chosen);
    for (List *list = shifted; list; list = list->tail) hash = clip(hash * 31 + list->head);
    release(shifted);
    return hash;
}

int main(void) {
    List *source = 0;
    for (Int count = opaque_i64(5000), seed = 1; count; count--, seed = next_random(seed)) source = cons(seed, source);
    Int hash = 0;
    for (Int round = 0; round < 1500; round++) hash = process(source, round, hash);
    println_i64(hash);
    release(source);
    return 0;
}

#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }
static Int next_random(Int a) { return clip(a * 1103515245 + 12345); }

typedef enum { RANGE, SEQ, ALT, STAR } Kind;
typedef struct Regex Regex;
struct Regex {
    Kind kind;
    union { struct { Int low, high; }; struct { const Regex *p, *q; }; };
};

/* A continuation never outlives the match, so it is on the stack. */
typedef struct Next Next;
struct Next { int (*call)(const Next *, Int); const Int *text; const Regex *regex; const Next *next; Int start; };

static int matches(const Int *text, const Regex *regex, Int i, const Next *next);

static int then(const Next *self, Int j) { return matches(self->text, self->regex, j, self->next); }
static int again(const Next *self, Int j) { return self->start < j && matches(self->text, self->regex, j, self->next); }
static int accept(const Next *self, Int j) { return 1; }

static int matches(const Int *text, const Regex *regex, Int i, const Next *next) {
    switch (regex->kind) {
    case RANGE: return regex->low <= text[i] && text[i] <= regex->high && next->call(next, i + 1);
    case SEQ: return matches(text, regex->p, i, &(Next){then, text, regex->q, next});
    case ALT: return matches(text, regex->p, i, next) || matches(text, regex->q, i, next);
    case STAR: return matches(text, regex->p, i, &(Next){again, text, regex, next, i}) || next->call(next, i);
    }
}

static Regex *make(Regex fields) {
    Regex *regex = malloc(sizeof *regex);
    *regex = fields;
    return regex;
}

static Regex *range(Int low, Int high) { return make((Regex){RANGE, .low = low, .high = high}); }
static Regex *just(Int letter) { return range(letter, letter); }
static Regex *seq(Regex *p, Regex *q) { return make((Regex){SEQ, .p = p, .q = q}); }
static Regex *alt(Regex *p, Regex *q) { return make((Regex){ALT, .p = p, .q = q}); }
static Regex *star(Regex *p) { return make((Regex){STAR, .p = p}); }

static Regex *pattern(Int a) {
    Int b = a + 1, c = a + 2, d = a + 3;
    Regex *prefix = star(alt(seq(just(a), just(b)), alt(range(a, c), seq(just(c), just(a)))));
    Regex *middle = star(seq(range(a, b), star(just(c))));
    return seq(prefix, seq(just(d), seq(middle, seq(just(d), just(d)))));
}

int main(void) {
    Int length = opaque_i64(20000), *text = malloc((length + 1) * sizeof *text), total = 0;
    Regex *regex = pattern(opaque_i64(0));
    text[length] = -1;
    for (Int round = 0; round < 30; round++) {
        for (Int i = 0, seed = round; i < length; i++, seed = next_random(seed)) text[i] = seed >> 28;
        for (Int i = 0; i < length; i++)
            if (matches(text, regex, i, &(Next){accept})) total += i;
    }
    println_i64(total);
    return 0;
}

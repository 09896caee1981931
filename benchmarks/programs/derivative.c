#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }

/* Terms are shared, so they are counted. A constructor takes over its arguments; `derive` and `digest` borrow. */
typedef enum { X, NUM, ADD, MUL, POW, LN } Kind;
typedef struct Expr Expr;
struct Expr {
    Kind kind;
    uint32_t count;
    union { Int n; struct { Expr *f, *g; }; };
};

static Expr x = {X, 1}, zero = {NUM, 1, .n = 0}, one = {NUM, 1, .n = 1}, minus_one = {NUM, 1, .n = -1};

static Expr *share(Expr *e) { return e->count++, e; }

static void release(Expr *e) {
    if (--e->count) return;
    if (e->kind != NUM) release(e->f);
    if (e->kind != NUM && e->kind != LN) release(e->g);
    free(e);
}

static Expr *make(Expr fields) {
    Expr *e = malloc(sizeof *e);
    *e = fields;
    return e;
}

static Expr *num(Int n) { return make((Expr){NUM, 1, .n = n}); }
static Expr *node(Kind kind, Expr *f, Expr *g) { return make((Expr){kind, 1, .f = f, .g = g}); }
static int is(const Expr *e, Int n) { return e->kind == NUM && e->n == n; }
static Expr *instead(Expr *result, Expr *f, Expr *g) { return release(f), release(g), result; }

static Expr *plus(Expr *f, Expr *g) {
    if (f->kind == NUM && g->kind == NUM) return instead(num(f->n + g->n), f, g);
    if (is(f, 0)) return release(f), g;
    return g->kind == NUM ? plus(g, f) : node(ADD, f, g);
}

static Expr *times(Expr *f, Expr *g) {
    if (f->kind != NUM) return g->kind == NUM ? times(g, f) : node(MUL, f, g);
    if (g->kind == NUM) return instead(num(f->n * g->n), f, g);
    if (f->n == 0) return release(g), f;
    if (f->n == 1) return release(f), g;
    if (g->kind == MUL && g->f->kind == NUM) return instead(times(num(f->n * g->f->n), share(g->g)), f, g);
    return node(MUL, f, g);
}

static Expr *power(Expr *f, Expr *g) {
    if (is(g, 0)) return instead(share(&one), f, g);
    if (is(g, 1)) return release(g), f;
    return node(POW, f, g);
}

static Expr *derive(Expr *e) {
    switch (e->kind) {
    case X: return share(&one);
    case NUM: return share(&zero);
    case ADD: return plus(derive(e->f), derive(e->g));
    case MUL: return plus(times(derive(e->f), share(e->g)), times(share(e->f), derive(e->g)));
    case POW: {
        Expr *lowered = power(share(e->f), plus(share(e->g), share(&minus_one)));
        Expr *left = times(times(share(e->g), lowered), derive(e->f));
        return plus(left, times(times(share(e), node(LN, share(e->f), 0)), derive(e->g)));
    }
    case LN: return times(derive(e->f), power(share(e->f), share(&minus_one)));
    }
}

static Int mix(Int hash, Int n) { return clip(hash * 31 + n); }

static Int digest(const Expr *e, Int hash) {
    switch (e->kind) {
    case X: return mix(hash, X);
    case NUM: return mix(hash, e->n);
    case LN: return digest(e->f, mix(hash, LN));
    default: return digest(e->g, digest(e->f, mix(hash, e->kind)));
    }
}

int main(void) {
    Int order = opaque_i64(7), hash = 0;
    for (Int c = 0; c < 200; c++) {
        Expr *e = node(POW, plus(share(&x), num(c)), share(&x));
        for (Int i = 0; i < order; i++) {
            Expr *de = derive(e);
            release(e);
            e = de;
        }
        hash = digest(e, hash);
        release(e);
    }
    println_i64(hash);
    return 0;
}

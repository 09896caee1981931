#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }
static Int next_random(Int a) { return clip(a * 1103515245 + 12345); }

typedef struct { Int value, state; } Result;

/* Actions are shared, so they are counted. A constructor takes over its arguments. */
typedef struct Action Action;
typedef Action *Then(const Action *bound, Int value);
struct Action {
    Result (*run)(const Action *, Int state);
    Int count, n; /* `then` may use `n` and `other` */
    Action *first, *other;
    Then *then;
};

static Action *share(Action *action) { return action->count++, action; }

static void release(Action *action) {
    if (!action || --action->count) return;
    release(action->first);
    release(action->other);
    free(action);
}

static Action *make(Action fields) {
    Action *action = malloc(sizeof *action);
    *action = fields;
    return action;
}

static Result run_pure(const Action *self, Int state) { return (Result){self->n, state}; }
static Result run_get(const Action *self, Int state) { return (Result){state, state}; }
static Result run_put(const Action *self, Int state) { return (Result){0, self->n}; }

static Result run_bind(const Action *self, Int state) {
    Result result = self->first->run(self->first, state);
    Action *second = self->then(self, result.value);
    result = second->run(second, result.state);
    release(second);
    return result;
}

static Action get = {run_get, 1};
static Action *pure(Int value) { return make((Action){run_pure, 1, value}); }
static Action *put(Int state) { return make((Action){run_put, 1, state}); }

static Action *bind(Action *first, Then *then, Int n, Action *other) {
    return make((Action){run_bind, 1, n, first, other, then});
}

static Action *after_put(const Action *bound, Int unit) { return pure(bound->n >> 22); }
static Action *advance(const Action *bound, Int seed) { return bind(put(next_random(seed)), after_put, seed, 0); }
static Action draw = {run_bind, 1, .first = &get, .then = advance};

static Action *after_right(const Action *bound, Int b) { return pure(clip(bound->n * 31 + b)); }
static Action *after_left(const Action *bound, Int a) { return bind(share(bound->other), after_right, a, 0); }
static Action *both(Action *left, Action *right) { return bind(left, after_left, 0, right); }

static Action *walk(Int depth);

static Action *branch(const Action *bound, Int byte) {
    if (byte < 16) return pure(byte);
    Action *child = walk(bound->n - 1);
    return both(child, share(child));
}

static Action *walk(Int depth) { return depth ? bind(share(&draw), branch, depth, 0) : share(&draw); }

int main(void) {
    Action *action = share(&get);
    for (Int count = opaque_i64(100), seed = 1; count; count--, seed = next_random(seed))
        action = both(walk(seed >> 28), action);
    Int state = 1, total = 0;
    for (int round = 0; round < 10000; round++) {
        Result result = action->run(action, state);
        state = result.state;
        total += result.value;
    }
    println_i64(total);
    release(action);
    return 0;
}

#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }

typedef enum { NUM, VAR, ADD, IF_LESS, LET, FIX, APP, RAISE, TRY } Kind;
typedef struct Term { Kind kind; Int n; struct Term *parts[4]; } Term;

/* An exception is a tag that every caller checks. Functions and environments are shared, so they are counted. */
typedef struct Code Code;
typedef struct Env Env;
typedef struct { Int count; const Code *body; Env *env; } Function;
typedef struct { enum { NUMBER, FUNCTION, RAISED } tag; union { Int n; Function *f; }; } Value;
struct Env { Int count; Value value; Env *outer; };

/* `run` borrows the environment, and its caller owns the result. */
struct Code { Value (*run)(const Code *, Env *); Int n; Code *parts[4]; };

static Env *share(Env *env) {
    if (env) env->count++;
    return env;
}

static void release_env(Env *env);

static void release(Value value) {
    if (value.tag != FUNCTION || --value.f->count) return;
    release_env(value.f->env);
    free(value.f);
}

static void release_env(Env *env) {
    while (env && !--env->count) {
        Env *outer = env->outer;
        release(env->value);
        free(env);
        env = outer;
    }
}

/* Takes over both arguments. */
static Env *bind(Value value, Env *outer) {
    Env *env = malloc(sizeof *env);
    *env = (Env){1, value, outer};
    return env;
}

static Value run(const Code *code, Env *env) { return code->run(code, env); }

static Value run_and_release(const Code *code, Env *env) {
    Value result = run(code, env);
    release_env(env);
    return result;
}

static Value integer(const Code *code, Env *env) {
    Value value = run(code, env);
    if (value.tag != FUNCTION) return value;
    release(value);
    return (Value){RAISED, -1};
}

static Value run_num(const Code *self, Env *env) { return (Value){NUMBER, self->n}; }

static Value run_var(const Code *self, Env *env) {
    for (Int index = self->n; env && index; index--) env = env->outer;
    if (!env) return (Value){RAISED, -1};
    if (env->value.tag == FUNCTION) env->value.f->count++;
    return env->value;
}

static Value run_add(const Code *self, Env *env) {
    Value x = integer(self->parts[0], env);
    if (x.tag == RAISED) return x;
    Value y = integer(self->parts[1], env);
    return y.tag == RAISED ? y : (Value){NUMBER, x.n + y.n};
}

static Value run_if_less(const Code *self, Env *env) {
    Value x = integer(self->parts[0], env);
    if (x.tag == RAISED) return x;
    Value y = integer(self->parts[1], env);
    return y.tag == RAISED ? y : run(self->parts[x.n < y.n ? 2 : 3], env);
}

static Value run_let(const Code *self, Env *env) {
    Value value = run(self->parts[0], env);
    return value.tag == RAISED ? value : run_and_release(self->parts[1], bind(value, share(env)));
}

static Value run_fix(const Code *self, Env *env) {
    Function *f = malloc(sizeof *f);
    *f = (Function){1, self->parts[0], share(env)};
    return (Value){FUNCTION, .f = f};
}

static Value run_app(const Code *self, Env *env) {
    Value callee = run(self->parts[0], env);
    if (callee.tag != FUNCTION) return callee.tag == RAISED ? callee : (Value){RAISED, -1};
    Value argument = run(self->parts[1], env);
    if (argument.tag == RAISED) return release(callee), argument;
    return run_and_release(callee.f->body, bind(argument, bind(callee, share(callee.f->env))));
}

static Value run_raise(const Code *self, Env *env) { return (Value){RAISED, integer(self->parts[0], env).n}; }

static Value run_try(const Code *self, Env *env) {
    Value value = run(self->parts[0], env);
    return value.tag != RAISED ? value : run_and_release(self->parts[1], bind((Value){NUMBER, value.n}, share(env)));
}

/* Frees the term. */
static Code *compile(Term *term) {
    static Value (*const runs[])(const Code *, Env *) = {
        run_num, run_var, run_add, run_if_less, run_let, run_fix, run_app, run_raise, run_try};
    Code *code = malloc(sizeof *code);
    *code = (Code){runs[term->kind], term->n};
    for (int i = 0; i < 4 && term->parts[i]; i++) code->parts[i] = compile(term->parts[i]);
    free(term);
    return code;
}

static void release_code(Code *code) {
    for (int i = 0; i < 4 && code->parts[i]; i++) release_code(code->parts[i]);
    free(code);
}

static Term *make(Term fields) {
    Term *term = malloc(sizeof *term);
    *term = fields;
    return term;
}

#define NODE(kind, ...) make((Term){kind, .parts = {__VA_ARGS__}})
static Term *num(Int n) { return make((Term){NUM, n}); }
static Term *var(Int index) { return make((Term){VAR, index}); }
static Term *recur(Int step) { return NODE(APP, var(1), NODE(ADD, var(0), num(step))); }

static Term *program(Int limit, Int depth) {
    Term *test = NODE(IF_LESS, num(limit), var(0), NODE(RAISE, NODE(ADD, var(0), num(-limit))), var(0));
    Term *check = NODE(FIX, NODE(FIX, NODE(LET, NODE(ADD, var(2), var(0)), test)));
    Term *first = NODE(TRY, recur(-1), NODE(ADD, var(0), var(1)));
    Term *walk = NODE(FIX, NODE(IF_LESS, var(0), num(2), var(0), NODE(APP, NODE(APP, var(2), first), recur(-2))));
    return NODE(LET, check, NODE(APP, walk, num(depth)));
}

int main(void) {
    Int depth = opaque_i64(24), hash = 0;
    for (Int limit = 0; limit < 40; limit++) {
        Code *code = compile(program(limit, depth));
        Value result = integer(code, 0);
        hash = clip(hash * 31 + (result.tag == RAISED ? -result.n : result.n));
        release_code(code);
    }
    println_i64(hash);
    return 0;
}

// The Brusselator's adjoint, derived by hand, and a driver that compares it with `gradient` of brussel_grad.thorin.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { N = 32, CALLS = 10000, ROUNDS = 50 };
typedef double Grid[N][N];
typedef struct { double A, B, alpha; } Parameters;
typedef Parameters Gradient(Grid u, Grid u_, Grid v, Grid v_, Grid du, Grid du_, Grid dv, Grid dv_,
                            double A, double B, double alpha);

Gradient gradient;

static const double spacing = 1.0 / (N - 1);
static long before(long k) { return k > 0 ? k - 1 : 0; }
static long after(long k) { return k < N - 1 ? k + 1 : N - 1; }

static inline double laplacian(Grid g, long i, long j) {
    return (g[before(i)][j] + g[after(i)][j]) + (g[i][before(j)] + g[i][after(j)]) - 4 * g[i][j];
}

static inline void spread(Grid g_, long i, long j, double centre, double neighbour) {
    g_[i][j] += centre - 4 * neighbour;
    g_[before(i)][j] += neighbour;
    g_[after(i)][j] += neighbour;
    g_[i][before(j)] += neighbour;
    g_[i][after(j)] += neighbour;
}

// It does the same job in one sweep, with no tape: it knows that the grids do not overlap.
__attribute__((noinline)) static Parameters by_hand(Grid u, Grid u_, Grid v, Grid v_, Grid du, Grid du_, Grid dv,
                                                    Grid dv_, double A, double B, double alpha) {
    double diffusion = alpha / (spacing * spacing);
    Parameters by = {0};
    for (long i = 0; i < N; i++)
        for (long j = 0; j < N; j++) {
            double x = u[i][j], y = v[i][j], spread_x = laplacian(u, i, j), spread_y = laplacian(v, i, j);
            double p = i * spacing - 0.3, q = j * spacing - 0.6, reaction = x * x * y - A * x;
            du[i][j] = diffusion * spread_x + reaction + (B + (p * p + q * q <= 0.01 ? 5 : 0) - x);
            dv[i][j] = diffusion * spread_y - reaction;

            double s = du_[i][j], t = dv_[i][j], reaction_ = s - t;
            du_[i][j] = dv_[i][j] = 0;
            by.A -= reaction_ * x;
            by.B += s;
            by.alpha += s * spread_x + t * spread_y;
            spread(u_, i, j, reaction_ * (2 * x * y - A) - s, s * diffusion);
            spread(v_, i, j, reaction_ * x * x, t * diffusion);
        }
    by.alpha /= spacing * spacing;
    return by;
}

typedef struct { Grid u_, v_, du, dv; Parameters by; } Result;
static Grid u, v, seed_du, seed_dv, du_, dv_;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

// The seconds for one call. Setting the seeds is not counted.
static double measure(Gradient *volatile f, Result *r) {
    double total = 0;
    memset(r, 0, sizeof *r);
    for (int call = 0; call < CALLS / ROUNDS; call++) {
        memcpy(du_, seed_du, sizeof du_);
        memcpy(dv_, seed_dv, sizeof dv_);
        double start = now();
        r->by = f(u, r->u_, v, r->v_, r->du, du_, r->dv, dv_, 3.4, 1.0, 0.01);
        total += now() - start;
    }
    return total / (CALLS / ROUNDS);
}

static long peak_kb(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            u[i][j] = 1 + drand48(), v[i][j] = 2 + drand48();
            seed_du[i][j] = drand48() - 0.5, seed_dv[i][j] = drand48() - 0.5;
        }
    static Result ours, theirs;
    double thorin = measure(gradient, &ours), hand = measure(by_hand, &theirs);
    long warm = peak_kb();
    for (int round = 1; round < ROUNDS; round++) {
        thorin = fmin(thorin, measure(gradient, &ours));
        hand = fmin(hand, measure(by_hand, &theirs));
    }
    long growth = peak_kb() - warm;

    double a[sizeof ours / sizeof(double)], b[sizeof ours / sizeof(double)], error = 0;
    memcpy(a, &ours, sizeof a);
    memcpy(b, &theirs, sizeof b);
    for (size_t k = 0; k < sizeof a / sizeof *a; k++) error = fmax(error, fabs(a[k] - b[k]) / (1 + fabs(b[k])));

    printf("thorin-py  %6.2f us a call\nby hand    %6.2f us a call\n", 1e6 * thorin, 1e6 * hand);
    printf("ratio      %6.2f (at most 3)\n", thorin / hand);
    printf("peak memory grew by %ld kB over %d calls\nlargest difference %.1e\n", growth, CALLS, error);
    return !(thorin <= 3 * hand && growth < 256 && error < 1e-9);
}

#include <stdint.h>

int32_t opaque_i32(int32_t);
void println_f64(double);

static double inner(double y, double lo, double hi, int depth) {
    double middle = 0.5 * (lo + hi), x = middle + y;
    if (depth == 0) return (hi - lo) * (1.0 / (1.0 + x * x));
    return inner(y, lo, middle, depth - 1) + inner(y, middle, hi, depth - 1);
}

static double outer(int inner_depth, double lo, double hi, int depth) {
    double middle = 0.5 * (lo + hi);
    if (depth == 0) return (hi - lo) * inner(middle, 0.0, 1.0, inner_depth);
    return outer(inner_depth, lo, middle, depth - 1) + outer(inner_depth, middle, hi, depth - 1);
}

int main(void) {
    int depth = opaque_i32(13);
    println_f64(outer(depth, 0.0, 2.0, depth));
    return 0;
}

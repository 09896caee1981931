#include <stdint.h>
#include <stdlib.h>

int32_t opaque_i32(int32_t);
void println_f64(double);

static double *product(uint64_t rows, uint64_t inner, uint64_t columns, const double *a, const double *b) {
    double *c = malloc(rows * columns * sizeof *c);
    for (uint64_t i = 0; i < rows; i++)
        for (uint64_t j = 0; j < columns; j++) {
            double sum = 0.0;
            for (uint64_t k = 0; k < inner; k++) sum += a[i * inner + k] * b[k * columns + j];
            c[i * columns + j] = sum;
        }
    return c;
}

static double *filled(uint64_t size, double x) {
    double *matrix = malloc(size * sizeof *matrix);
    for (uint64_t i = 0; i < size; i++) matrix[i] = x;
    return matrix;
}

int main(void) {
    uint64_t m = opaque_i32(150), n = opaque_i32(200);
    int32_t rounds = opaque_i32(120);
    double *a = filled(m * n, 1.0), *b = filled(n * n, 0.004);
    for (uint64_t i = 0; i < n; i++) b[i * n + i] = 1.0 / (i + 1);
    for (int32_t r = 0; r < rounds; r++) {
        double *c = product(m, n, n, a, b);
        free(a);
        a = c;
    }
    double sum = 0.0;
    for (uint64_t i = 0; i < m * n; i++) sum += a[i];
    println_f64(sum);
    return 0;
}

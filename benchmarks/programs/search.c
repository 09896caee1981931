#include <stdint.h>

int32_t opaque_i32(int32_t);
void println_i32(int32_t);

static int primality(int n) {
    for (int divisor = 2; divisor < n; divisor++) {
        if (divisor * divisor > n) return 1;
        if ((uint32_t)n % (uint32_t)divisor == 0) return 0;
    }
    return 1;
}

int main(void) {
    int limit = opaque_i32(1500000), found = 0;
    for (int n = 2; n < limit; n++) found += primality(n);
    println_i32(found);
    return 0;
}

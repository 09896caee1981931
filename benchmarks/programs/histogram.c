#include <stdint.h>

int32_t opaque_i32(int32_t);
void println_i32(int32_t);

int main(void) {
    uint32_t counts[4096] = {0}, state = 1, hash = 0;
    for (uint32_t left = opaque_i32(300000000); left; left--) {
        counts[state >> 20]++;
        state = state * 1664525 + 1013904223;
    }
    for (int i = 0; i < 4096; i++) hash = hash * 31 + counts[i];
    println_i32(hash);
    return 0;
}

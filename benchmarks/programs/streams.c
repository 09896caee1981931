#include <stdint.h>
#include <stdlib.h>

int32_t opaque_i32(int32_t);
void println_i64(int64_t);

/* A thunk is forced once, so it frees itself. */
typedef struct Stream Stream;
typedef struct { uint64_t head; Stream *tail; } Cell;
struct Stream { Cell (*force)(Stream *); uint64_t value; Stream *source; };

static Stream *thunk(Cell (*force)(Stream *), uint64_t value, Stream *source) {
    Stream *stream = malloc(sizeof *stream);
    *stream = (Stream){force, value, source};
    return stream;
}

static Cell force_from(Stream *self) {
    uint64_t n = self->value;
    free(self);
    return (Cell){n, thunk(force_from, n + 1, 0)};
}

static Cell force_sums(Stream *self) {
    Stream s = *self;
    free(self);
    Cell cell = s.source->force(s.source);
    return (Cell){s.value + cell.head, thunk(force_sums, s.value + cell.head, cell.tail)};
}

int main(void) {
    Stream *stream = thunk(force_from, 1, 0);
    for (int stages = opaque_i32(5); stages; stages--) stream = thunk(force_sums, 0, stream);
    uint64_t hash = 0;
    for (int count = 3000000; count; count--) {
        Cell cell = stream->force(stream);
        hash ^= cell.head;
        stream = cell.tail;
    }
    println_i64(hash & 0x3FFFFFFFFFFFFFFF);
    return 0;
}

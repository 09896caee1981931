#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }

typedef struct Tree Tree;
struct Tree { Tree *left; Int label; Tree *right; };

static Tree *make(Int depth, Int label) {
    if (!depth) return 0;
    Tree *left = make(depth - 1, 2 * label), *right = make(depth - 1, 2 * label + 1);
    Tree *tree = malloc(sizeof *tree);
    *tree = (Tree){left, label, right};
    return tree;
}

static Int sum(const Tree *tree) { return tree ? sum(tree->left) + tree->label + sum(tree->right) : 0; }

static void release(Tree *tree) {
    if (!tree) return;
    release(tree->left);
    release(tree->right);
    free(tree);
}

int main(void) {
    Int limit = opaque_i64(18), total = 0;
    Tree *lasting = make(limit, 1);
    for (Int depth = 4; depth <= limit; depth += 2)
        for (Int count = 12 << (limit - depth); count; count--) {
            Tree *tree = make(depth, count);
            total = clip(total + sum(tree));
            release(tree);
        }
    println_i64(total + sum(lasting));
    release(lasting);
    return 0;
}

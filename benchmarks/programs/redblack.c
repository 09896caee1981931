#include <stdint.h>
#include <stdlib.h>

int64_t opaque_i64(int64_t);
void println_i64(int64_t);
typedef int64_t Int;
static Int clip(Int a) { return a & 0x3FFFFFFF; }
static Int next_random(Int a) { return clip(a * 1103515245 + 12345); }

/* No node changes. Nothing is shared, so a function takes over its trees and frees the nodes that it replaces. */
typedef enum { RED, BLACK } Color;
typedef struct Tree Tree;
struct Tree { Color color; Tree *left; Int key; Tree *right; };

static Tree *node(Color color, Tree *left, Int key, Tree *right) {
    Tree *tree = malloc(sizeof *tree);
    *tree = (Tree){color, left, key, right};
    return tree;
}

static Tree take(Tree *tree) {
    Tree fields = *tree;
    free(tree);
    return fields;
}

static int is_red(const Tree *tree) { return tree && tree->color == RED; }

static Tree *rotated(Tree *a, Int x, Tree *b, Int y, Tree *c, Int z, Tree *d) {
    return node(RED, node(BLACK, a, x, b), y, node(BLACK, c, z, d));
}

static Tree *balance_left(Tree *left, Int key, Tree *right) {
    if (is_red(left) && is_red(left->left)) {
        Tree child = take(left), outer = take(child.left);
        return rotated(outer.left, outer.key, outer.right, child.key, child.right, key, right);
    }
    if (is_red(left) && is_red(left->right)) {
        Tree child = take(left), inner = take(child.right);
        return rotated(child.left, child.key, inner.left, inner.key, inner.right, key, right);
    }
    return node(BLACK, left, key, right);
}

static Tree *balance_right(Tree *left, Int key, Tree *right) {
    if (is_red(right) && is_red(right->left)) {
        Tree child = take(right), inner = take(child.left);
        return rotated(left, key, inner.left, inner.key, inner.right, child.key, child.right);
    }
    if (is_red(right) && is_red(right->right)) {
        Tree child = take(right), outer = take(child.right);
        return rotated(left, key, child.left, child.key, outer.left, outer.key, outer.right);
    }
    return node(BLACK, left, key, right);
}

static Tree *descend(Int x, Tree *tree) {
    if (!tree) return node(RED, 0, x, 0);
    if (x == tree->key) return tree;
    Tree t = take(tree);
    if (x < t.key) {
        Tree *left = descend(x, t.left);
        return t.color == RED ? node(RED, left, t.key, t.right) : balance_left(left, t.key, t.right);
    }
    Tree *right = descend(x, t.right);
    return t.color == RED ? node(RED, t.left, t.key, right) : balance_right(t.left, t.key, right);
}

static Tree *insert(Int x, Tree *tree) {
    Tree *root = descend(x, tree);
    if (!is_red(root)) return root;
    Tree t = take(root);
    return node(BLACK, t.left, t.key, t.right);
}

static Int digest(const Tree *tree, Int depth, Int hash) {
    if (!tree) return hash;
    return digest(tree->right, depth + 1, clip(digest(tree->left, depth + 1, hash) * 31 + tree->key + depth));
}

static void release(Tree *tree) {
    if (!tree) return;
    release(tree->left);
    release(tree->right);
    free(tree);
}

int main(void) {
    Int count = opaque_i64(50000), hash = 0;
    for (Int round = 0; round < 20; round++) {
        Tree *tree = 0;
        for (Int i = 0, seed = round; i < count; i++, seed = next_random(seed)) tree = insert(seed >> 12, tree);
        hash = digest(tree, 0, hash);
        release(tree);
    }
    println_i64(hash);
    return 0;
}

"""The graph: `Def` nodes, the `World` that builds them, type equality, free variables and the one rewriter."""

"""A program's exports as C sees them: their types, and a header that declares them."""

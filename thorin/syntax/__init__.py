"""Text to graph and back: the editions with their tokens and grammar, elaboration into `Def`s, and the printer."""

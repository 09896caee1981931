"""Text to graph and back: tokens, the Lark grammar, elaboration into `Def`s, the printer and the 2022 edition."""

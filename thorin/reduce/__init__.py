"""The reducer: makes a program small for as long as it fails a test in the same way.

`search` tries the edits that `proposals` finds, `edits` carries them out on the graph, and a test of `command`, `crash`
or `disagreement` judges the text that results.
"""

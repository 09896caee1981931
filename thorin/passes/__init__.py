"""The pass manager, the pipeline, and one file or folder for each pass."""

"""The classes and functions that `import birdsall` gives. `build` is the pipeline that makes a model."""

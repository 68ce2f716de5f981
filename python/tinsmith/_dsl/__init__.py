"""`@ts.kernel`: compiles a Python function's syntax tree to MSL.

`variants` takes a call, and `arguments` reduces it to what the code depends on. For each such
variant, `unit` puts a source file together from the `functions` that the kernel reaches. Those are
translated by `statements` and `expressions`, again and again until the types in `variables` settle.
"""

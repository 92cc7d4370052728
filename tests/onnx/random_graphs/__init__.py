"""Seeded random graphs. `python -m tests.onnx.random_graphs --help` says how to run some."""

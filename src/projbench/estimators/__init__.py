"""The built-in algorithms, as scikit-learn classes that know nothing of benchmarks."""

"""The built-in t-SNE, for CPU and CUDA."""

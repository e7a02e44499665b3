"""NNP, SSNP and the autoencoder, on one training loop."""

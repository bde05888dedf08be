"""PyTorch models, by way of `torch.export`. Every module but `sources` imports PyTorch."""

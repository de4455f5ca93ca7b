"""Graph neural networks: message graphs, sampling, HGT and its attention kernels."""

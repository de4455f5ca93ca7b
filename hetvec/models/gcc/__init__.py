"""Graph Contrastive Coding: an encoder of local structure that carries over to other graphs."""

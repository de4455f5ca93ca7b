"""Several workers on Ray. Ray is imported only inside `cluster.cluster`, which makes that safe."""

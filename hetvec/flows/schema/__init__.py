"""What a graph holds, and the roles and the first config that are proposed from it."""

"""A real Kubernetes control plane on loopback, and the tools to test Baton against it."""

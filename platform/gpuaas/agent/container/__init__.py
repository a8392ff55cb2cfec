"""The runtime of real nodes: Docker or Podman, through the Engine API."""

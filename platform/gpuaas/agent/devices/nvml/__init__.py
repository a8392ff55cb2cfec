"""Real GPUs, through NVIDIA's management library. It is imported late, so that a demo node never loads it."""

"""What the scale and hosting benchmarks are made of."""

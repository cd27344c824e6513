"""What `Memory` answers besides facts and search."""

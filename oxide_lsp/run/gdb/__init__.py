"""What is loaded into cuda-gdb. Nothing imports it."""

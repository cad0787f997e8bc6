"""The parts of ci/gpu. They need only the standard library."""

"""Starts each system in turn, runs the client against it, and reports. tests/benchmark/run is the way in."""

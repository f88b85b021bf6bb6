"""Runs Belfry's real programs and servers, for the tests, the demo, the drill and the benchmark."""

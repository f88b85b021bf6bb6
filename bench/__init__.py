"""Belfry beside its peers: ./dev bench."""

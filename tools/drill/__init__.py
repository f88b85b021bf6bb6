"""Belfry under load while everything around it breaks: ./dev drill."""

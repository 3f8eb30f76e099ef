"""Servers and clients for the end-to-end tests. Everything runs on loopback, on free ports."""

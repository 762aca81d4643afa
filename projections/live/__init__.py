"""Keeping the views level with a growing log, in a process of their own."""

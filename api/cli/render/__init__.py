"""Answers as text for a terminal. Commands import these modules only when they run."""

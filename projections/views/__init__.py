"""The SQLite read models, and the projector that derives them from entries. It reads no clock and no network."""

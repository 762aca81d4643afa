"""Ed25519 keys and the one way their signatures are checked."""

"""What `kledger demo` shows."""

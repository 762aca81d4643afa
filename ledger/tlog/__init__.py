"""The transparency log's mathematics and formats. Nothing here does I/O."""

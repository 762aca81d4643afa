"""How values are spelled as bytes: JSON, canonical JSON, base64 and instants."""

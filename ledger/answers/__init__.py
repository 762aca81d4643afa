"""What the HTTP API answers with. The queries build these, and the client reads them back."""

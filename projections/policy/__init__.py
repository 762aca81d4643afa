"""What the log means. Each rule is a pure function, and serves current views, past views and audits alike."""

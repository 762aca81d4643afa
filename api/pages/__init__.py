"""The HTML pages: the same queries as the JSON API, laid out for people."""
